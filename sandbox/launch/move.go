package launch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"crib/sandbox/api"
	"crib/sandbox/disk"
	"crib/sandbox/doctor"
	"crib/sandbox/layout"
)

// Move makes a sandbox that has stored nothing yet keep its data under dir, and returns its new layout.
func Move(ctx context.Context, config api.Config, dir string) (layout.Layout, error) {
	old := config.Layout
	moved, err := old.Under(dir)
	if err != nil || moved.Data == old.Data {
		return old, err
	}
	if err := old.Check(); err != nil {
		return old, err
	}
	if _, err := os.Stat(old.Data); err == nil {
		if err := prepareFolders(old); err != nil {
			return old, err
		}
		lock, err := takeLock(ctx, old)
		if errors.Is(err, ErrRunning) {
			return old, fmt.Errorf("sandbox %q is running with its data in %s; stop it first, or use another --name",
				old.Name, old.Data)
		}
		if err != nil {
			return old, err
		}
		defer lock.Close()
		if hasData(old) {
			return old, fmt.Errorf("sandbox %q already has data in %s; delete that with \"crib reset\", or use another --name",
				old.Name, old.Data)
		}
	}
	config.Layout = moved
	if _, err := DryRun(ctx, config); err != nil {
		return old, fmt.Errorf("use %s: %w", moved.Data, doctor.Explain(err))
	}
	return moved, moved.Replace(old)
}

// hasData reports whether the data folder holds more than a start leaves.
func hasData(l layout.Layout) bool {
	ofAStart := []string{l.Lock(), l.Log(), l.Log() + ".1", l.LastStart()}
	return filepath.WalkDir(l.Data+"/", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || slices.Contains(ofAStart, path) {
			return err
		}
		if info, err := entry.Info(); err == nil && disk.IsStub(info) {
			return nil
		}
		return fs.ErrExist
	}) != nil
}
