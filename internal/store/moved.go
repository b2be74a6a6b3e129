package store

import (
	"fmt"
	"os"
	"path/filepath"
)

const movedFile = databaseFile + ".moved"

// MovedNote returns the file that retires the SQLite database in dir, and its
// text. The path is empty if dir has no such database.
func MovedNote(dir string) (path string, text []byte) {
	if _, err := os.Stat(filepath.Join(dir, databaseFile)); err != nil {
		return "", nil
	}
	return filepath.Join(dir, movedFile), []byte("This hub moved to PostgreSQL. While this file is here, baton does not use " + databaseFile + ".\n")
}

// refuseMoved keeps a hub from doing again what its successor has done.
func refuseMoved(dir string) error {
	note := filepath.Join(dir, movedFile)
	if _, err := os.Stat(note); err == nil {
		return fmt.Errorf("this hub moved to PostgreSQL: give its --database or, to use the old file anyway, delete %s", note)
	}
	return nil
}
