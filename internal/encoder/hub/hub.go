// Package hub keeps verified copies of models from a Hugging Face hub.
package hub

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// ErrNotFound reports that the hub does not have a file.
var ErrNotFound = errors.New("not found on the hub")

// manifestFile is written last, so a folder that has it is complete.
const manifestFile = "baton-manifest.json"

// A Manifest says what a copy of a model consists of.
type Manifest struct {
	Revision string            `json:"revision"`
	Files    map[string]string `json:"files"` // SHA-256 by slash-separated path
}

// A Cache is a folder of models and the hub that fills it. Several processes
// may share the folder.
type Cache struct {
	Dir      string
	URL      string
	Token    string // unset: no credentials are sent
	Client   *http.Client
	Stall    time.Duration                        // the longest wait for a download's next byte
	Progress func(file string, done, total int64) // may be nil; total is -1 if unknown
}

// Folder returns where the named model is, or would be, kept.
func (c Cache) Folder(model string) string {
	return filepath.Join(c.Dir, "models", strings.ReplaceAll(model, "/", "--"))
}

// Manifest returns what the last complete download of a model held.
func (c Cache) Manifest(model string) (m Manifest, ok bool) {
	data, err := os.ReadFile(filepath.Join(c.Folder(model), manifestFile))
	ok = err == nil && json.Unmarshal(data, &m) == nil && len(m.Files) > 0
	return m, ok
}

// Sync makes the model's folder complete, downloading only what is missing or
// damaged. The files are those of pinned if it has any, else those of the last
// download. Failing both, choose picks them from the hub's main branch, by
// calling get for each.
func (c Cache) Sync(ctx context.Context, model string, pinned Manifest, choose func(get func(file string) error) error) error {
	dir := c.Folder(model)
	if err := os.MkdirAll(dir, 0o755); err != nil { //nolint:gosec // an image's build and run users differ
		return err
	}
	lock := flock.New(dir + ".lock")
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		return fmt.Errorf("waiting for another download of this model: %w", err)
	}
	defer func() { _ = lock.Unlock() }()

	m, known := pinned, len(pinned.Files) > 0
	if !known {
		m, known = c.Manifest(model)
	}
	var err error
	if known {
		err = c.repair(ctx, model, m)
	} else {
		m = Manifest{Revision: "main", Files: map[string]string{}}
		err = choose(func(file string) error {
			got, err := c.download(ctx, model, m.Revision, file, "")
			if err == nil {
				m.Revision, m.Files[file] = got.revision, got.sum
			}
			return err
		})
	}
	if err != nil {
		return err
	}
	return replace(filepath.Join(dir, manifestFile), func(f *os.File) error { return json.NewEncoder(f).Encode(m) })
}

func (c Cache) repair(ctx context.Context, model string, m Manifest) error {
	for _, file := range slices.Sorted(maps.Keys(m.Files)) {
		if !filepath.IsLocal(file) {
			return fmt.Errorf("%s names %q, which is outside its folder: delete the folder", filepath.Join(c.Folder(model), manifestFile), file)
		}
		if intact(filepath.Join(c.Folder(model), file), m.Files[file]) {
			continue
		}
		if _, err := c.download(ctx, model, m.Revision, file, m.Files[file]); err != nil {
			return err
		}
	}
	return nil
}

func intact(path, want string) bool {
	f, err := os.Open(path) //nolint:gosec // a path in the cache
	if err != nil {
		return false
	}
	defer func() { _ = f.Close() }()
	sum, err := Sum(f)
	return err == nil && sum == want
}

// Sum returns the SHA-256 of r, as a Manifest gives it.
func Sum(r io.Reader) (string, error) {
	h := sha256.New()
	_, err := io.Copy(h, r)
	return hex.EncodeToString(h.Sum(nil)), err
}

// replace writes a file so that readers see all of it or none. The caller's
// lock lets the temporary name be fixed, so a killed process leaves no litter
// that the next does not reuse.
func replace(path string, write func(*os.File) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil { //nolint:gosec // models are public
		return err
	}
	f, err := os.Create(path + ".part") //nolint:gosec // a path in the cache
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(f.Name()) }()
	if err := errors.Join(write(f), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}
