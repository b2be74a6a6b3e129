package backup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// WriteFile is [Write] to a new file that only its owner can read.
func WriteFile(ctx context.Context, path string, from Place) (s Summary, err error) {
	err = create(path, func(file io.Writer) (err error) {
		s, err = Write(ctx, file, from)
		return err
	})
	return s, err
}

// create writes a whole file or none, and replaces nothing.
func create(path string, write func(io.Writer) error) error {
	taken := fmt.Errorf("%s exists: choose another name, or remove it", path)
	if _, err := os.Lstat(path); err == nil {
		return taken
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".unfinished-*")
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	defer func() { _ = os.Remove(draft.Name()) }()
	if err := errors.Join(write(draft), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err = os.Link(draft.Name(), path); errors.Is(err, fs.ErrExist) {
		return taken
	} else if err != nil {
		err = os.Rename(draft.Name(), path) // the file system has no links
	}
	syncFolder(filepath.Dir(path))
	return err
}

// syncFolder makes new names durable, where the system has a way to.
func syncFolder(path string) {
	if folder, err := os.Open(path); err == nil {
		_, _ = folder.Sync(), folder.Close()
	}
}

// refuseOthers refuses if a key's file is there with another key in it.
func refuseOthers(keys map[string][]byte) error {
	for _, path := range slices.Sorted(maps.Keys(keys)) {
		found, err := readIfAny(path)
		if err != nil {
			return err
		}
		if found != nil && keys[path] != nil && !bytes.Equal(bytes.TrimSpace(found), bytes.TrimSpace(keys[path])) {
			return fmt.Errorf("%s holds another key than the backup's: move it aside, or choose another data folder", path)
		}
	}
	return nil
}

// additions are the files and folders that a restore has made, in order.
type additions []string

func (a *additions) folder(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || path == filepath.Dir(path) {
		return err
	}
	path = filepath.Clean(path)
	if err := a.folder(filepath.Dir(path)); err != nil {
		return err
	}
	err := os.Mkdir(path, 0o700)
	if err == nil {
		*a = append(*a, path)
	}
	return err
}

// keys writes those of the keys that are not in place.
func (a *additions) keys(keys map[string][]byte) error {
	for path, key := range keys {
		if _, err := os.Stat(path); err == nil || key == nil {
			continue
		}
		err := create(path, func(file io.Writer) error {
			_, err := file.Write(key)
			return err
		})
		if err != nil {
			return err
		}
		*a = append(*a, path)
	}
	return refuseOthers(keys)
}

func (a *additions) undo() {
	for _, path := range slices.Backward(*a) {
		_ = os.Remove(path) // a folder that has come to hold something else stays
	}
}
