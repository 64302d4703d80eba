package layout

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// followLink follows the link that "crib up --data-dir" leaves. It ignores a link that the user
// has made to some other folder, because "crib reset" would then delete all of that folder.
func (l Layout) followLink() Layout {
	target, err := os.Readlink(l.Data)
	if err == nil && filepath.IsAbs(target) && strings.HasSuffix(target, "/crib/"+l.Name) {
		l.Link, l.Data = l.Data, target
	}
	return l
}

// Under returns the layout that has its data in dir/crib/NAME. It creates nothing.
func (l Layout) Under(dir string) (Layout, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return l, err
	}
	usual, data := cmp.Or(l.Link, l.Data), filepath.Join(dir, "crib", l.Name)
	parent := filepath.Dir(data)
	var stat syscall.Stat_t
	statErr := syscall.Lstat(parent, &stat)
	switch {
	case resolve(data) == resolve(l.Data): // it is there already
	case resolve(parent) == resolve(filepath.Dir(usual)):
		l.Link, l.Data = "", usual
	case strings.HasPrefix(resolve(data), resolve(l.Data)+"/"):
		return l, fmt.Errorf("%s is inside the sandbox's present data folder; choose another", dir)
	case statErr == nil && int(stat.Uid) != os.Getuid():
		return l, fmt.Errorf("%s belongs to uid %d; choose a folder of your own", parent, stat.Uid)
	default:
		l.Link, l.Data = usual, data
	}
	return l, nil
}

// resolve follows the links in as much of a path as exists.
func resolve(path string) string {
	existing := Nearest(path)
	if resolved, err := filepath.EvalSymlinks(existing); err == nil {
		return filepath.Join(resolved, strings.TrimPrefix(path, existing))
	}
	return path
}

// Nearest returns as much of an absolute path as exists.
func Nearest(path string) string {
	for ; path != "/"; path = filepath.Dir(path) {
		if _, err := os.Stat(path); err == nil {
			break
		}
	}
	return path
}

// Replace deletes the old layout's data folder, and makes Find return this one.
func (l Layout) Replace(old Layout) error {
	if l.Link != "" {
		for _, dir := range []string{l.Data, filepath.Dir(l.Link)} {
			if err := os.MkdirAll(dir, 0o700); err != nil {
				return err
			}
		}
	}
	for _, path := range []string{old.Data, old.Link} {
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	if l.Link == "" {
		return nil
	}
	return os.Symlink(l.Data, l.Link)
}

// Dangling reports whether moved data is missing, as when its disk is not mounted.
func (l Layout) Dangling() bool {
	_, err := os.Stat(l.Link)
	return l.Link != "" && errors.Is(err, fs.ErrNotExist)
}
