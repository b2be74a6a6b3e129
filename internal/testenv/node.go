package testenv

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// NodeModules returns a node_modules folder that holds exactly what the
// package-lock.json in a folder of testdata/interop lists. It is made on first
// use and kept in the user's cache directory.
func NodeModules(t testing.TB, folder string) string {
	t.Helper()
	_, err := exec.LookPath("node")
	var modules string
	if err == nil {
		modules, err = installNode(Interop(t, folder))
	}
	if err != nil {
		Missing(t, fmt.Sprintf("Node.js 20 or later, and npm able to install %s/package-lock.json: %v", folder, err))
	}
	return modules
}

func installNode(folder string) (string, error) {
	manifest, manifestErr := os.ReadFile(filepath.Join(folder, "package.json"))
	lock, lockErr := os.ReadFile(filepath.Join(folder, "package-lock.json"))
	cache, cacheErr := os.UserCacheDir()
	if err := errors.Join(manifestErr, lockErr, cacheErr); err != nil {
		return "", err
	}
	digest := sha256.Sum256(lock)
	dir := filepath.Join(cache, "baton", "test-node", fmt.Sprintf("%x", digest[:8]))
	modules := filepath.Join(dir, "node_modules")
	if _, err := os.Stat(modules); err == nil {
		return modules, nil
	}

	// It is built aside and renamed, so that nobody sees it half made.
	if err := os.MkdirAll(filepath.Dir(dir), 0o750); err != nil {
		return "", err
	}
	aside, err := os.MkdirTemp(filepath.Dir(dir), "new-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(aside) }()
	for name, content := range map[string][]byte{"package.json": manifest, "package-lock.json": lock} {
		if err := os.WriteFile(filepath.Join(aside, name), content, 0o600); err != nil {
			return "", err
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	npm := exec.CommandContext(ctx, "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund")
	npm.Dir = aside
	if output, err := npm.CombinedOutput(); err != nil {
		return "", fmt.Errorf("npm ci: %w\n%s", err, output)
	}
	_ = os.Rename(aside, dir) // fails if another test binary was first, which is as good
	_, err = os.Stat(modules)
	return modules, err
}
