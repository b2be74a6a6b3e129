package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
)

const (
	defaultListen = "127.0.0.1:7420"
	defaultData   = ".baton"
	defaultConfig = "baton.yaml"
)

// localHub is where the hub that this user last started can be found, so that
// client commands need no setting up.
type localHub struct {
	URL     string `json:"url"`
	KeyFile string `json:"key_file"`
	// CertFile is set if the hub serves TLS.
	CertFile string `json:"cert_file,omitempty"`
	// Postgres says that the hub keeps only keys in its data folder.
	Postgres bool `json:"postgres,omitempty"`
}

func (hub localHub) data() string { return filepath.Dir(hub.KeyFile) }

// onPostgres reports whether dir is the folder of a hub on PostgreSQL. A SQLite
// file there is from before its move, and must not pass for its database.
func (hub localHub) onPostgres(dir string) bool {
	dir, err := filepath.Abs(dir)
	return err == nil && hub.Postgres && dir == hub.data()
}

func localHubPath() (string, error) {
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "baton", "hub.json"), err
}

func findLocalHub() localHub {
	hub := localHub{URL: "http://" + defaultListen, KeyFile: filepath.Join(defaultData, "admin.key")}
	if path, err := localHubPath(); err == nil {
		if raw, err := os.ReadFile(path); err == nil {
			_ = json.Unmarshal(raw, &hub) // a damaged note leaves the defaults
		}
	}
	return hub
}

func (hub localHub) key() string {
	raw, _ := os.ReadFile(hub.KeyFile) // without it, the hub says what it needs
	return strings.TrimSpace(string(raw))
}

// announce leaves a note of hub for client commands, and returns what takes it
// away. It is a convenience, so failing to write the note is no error.
func (hub localHub) announce() (withdraw func()) {
	path, err := localHubPath()
	if err != nil || os.MkdirAll(filepath.Dir(path), 0o700) != nil {
		return func() {}
	}
	note, _ := json.Marshal(hub) // strings always encode
	_ = os.WriteFile(path, note, 0o600)
	return func() {
		if findLocalHub() == hub {
			_ = os.Remove(path)
		}
	}
}
