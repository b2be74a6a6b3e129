package cli

import (
	_ "embed" // for the starting config
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
)

//go:embed baton.yaml
var startingConfig []byte

func (a *app) initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init [FILE]",
		Short: "Write a commented " + defaultConfig + ", and its schema",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			path, next := defaultConfig, "baton serve"
			if len(args) == 1 {
				path, next = args[0], "baton serve --config "+args[0]
			}
			if err := writeNew(path, startingConfig); errors.Is(err, fs.ErrExist) {
				return fmt.Errorf("%s exists already: edit it, or move it away first", path)
			} else if err != nil {
				return err
			}
			schema := filepath.Join(filepath.Dir(path), schemaFile)
			if err := os.WriteFile(schema, configSchema, 0o644); err != nil {
				return err
			}
			return a.show(map[string]string{"file": path, "schema": schema}, func() {
				a.say("Wrote %s, and %s for your editor. List your agents in the first, then run: %s", path, schema, next)
			})
		},
	}
}

// writeNew never replaces a file.
func writeNew(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}
