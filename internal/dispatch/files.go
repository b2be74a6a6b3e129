package dispatch

// Files points to the fields of c that hold paths, so that they can be made
// absolute.
func Files(c *Credentials) []*string {
	files := []*string{&c.BearerFile, &c.APIKeyFile, &c.CertFile, &c.KeyFile, &c.CAFile}
	if c.OAuth != nil {
		files = append(files, &c.OAuth.ClientSecretFile)
	}
	return files
}
