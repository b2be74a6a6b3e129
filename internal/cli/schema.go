package cli

import (
	_ "embed" // for the schema

	"github.com/spf13/cobra"
)

//go:generate go test -run TestTheSchemaMatchesTheConfigTypes -write-schema

const schemaFile = "baton.schema.json"

//go:embed baton.schema.json
var configSchema []byte

func (a *app) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print the JSON Schema of " + defaultConfig + ", for editors and CI",
		Example: "  baton schema > " + schemaFile,
		Args:    takes(),
		RunE: func(*cobra.Command, []string) error {
			_, err := a.out.Write(configSchema)
			return err
		},
	}
}
