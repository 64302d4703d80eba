package layout

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// All returns the user's sandboxes that have a data folder, whether or not they run.
func All() ([]Layout, error) {
	first, err := Find(DefaultName)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(filepath.Dir(cmp.Or(first.Link, first.Data)))
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // it is missing until the first "crib up"
		return nil, err
	}
	var all []Layout
	for _, entry := range entries {
		l, err := Find(entry.Name())
		if err == nil && !entry.Type().IsRegular() { // anything else is not crib's
			all = append(all, l)
		}
	}
	return all, nil
}
