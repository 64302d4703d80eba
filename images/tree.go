package images

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"crib/internal/cause"
)

// A directory is one that the unpacker created itself, so its path holds no symbolic link.
// Every file is created directly inside such a directory, so no tar can write outside the root.
type directory struct {
	path       string
	children   map[string]*directory
	attributes *attributes       // nil if the tar has files in it, but no entry for it
	opaque     bool              // hides the contents of this directory in lower layers
	whiteouts  []string          // names in this directory to hide in lower layers
	lowerLinks map[string]string // hard links for finish to make: name -> target in a lower layer
}

// directoryAt returns a directory by its name in the tar, creating it and its parents if need be.
func (u *unpacker) directoryAt(name string) (*directory, error) {
	if dir := u.root.find(name); dir != nil {
		return dir, nil
	}
	resolved, err := u.resolve(name)
	if err != nil {
		return nil, cause.Corrupt.Errorf("resolve its directory: %w", err)
	}
	dir := u.root
	for _, part := range components(resolved) {
		if dir.children[part] == nil {
			if _, err := os.Lstat(dir.path + "/" + part); err == nil {
				return nil, fmt.Errorf("%q is not a directory", part)
			}
			u.nameBytes += int64(len(dir.path) + len(part))
			if err := u.countEntry(); err != nil {
				return nil, err
			}
		}
		dir, err = u.subdirectory(dir, part)
		if err != nil {
			return nil, err
		}
	}
	return dir, nil
}

func components(name string) []string {
	return strings.FieldsFunc(name, func(r rune) bool { return r == '/' })
}

func (d *directory) find(name string) *directory {
	for _, part := range components(name) {
		d = d.children[part]
		if d == nil {
			return nil
		}
	}
	return d
}

func (u *unpacker) subdirectory(parent *directory, base string) (*directory, error) {
	if dir := parent.children[base]; dir != nil {
		return dir, nil
	}
	dir := &directory{path: parent.path + "/" + base}
	if err := parent.put(base, func() error { return os.Mkdir(dir.path, 0o700) }); err != nil {
		return nil, err
	}
	if parent.children == nil {
		parent.children = map[string]*directory{}
	}
	parent.children[base] = dir
	u.inodes++
	u.diskBytes += blockSize
	return dir, nil
}

// put creates the entry base by calling create, which must fail with fs.ErrExist if the name
// is taken. The old entry is then replaced: of two tar entries with one name, the later wins.
func (d *directory) put(base string, create func() error) error {
	delete(d.lowerLinks, base)
	if err := create(); !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := d.remove(base); err != nil {
		return err
	}
	return create()
}

func (d *directory) remove(base string) error {
	delete(d.children, base)
	delete(d.lowerLinks, base)
	return os.RemoveAll(d.path + "/" + base)
}

// link makes a hard link, or records it for finish if this layer does not have the target.
func (u *unpacker) link(parent *directory, base, linkname string) error {
	name := cleanName(linkname)
	dir, err := u.resolve(path.Dir(name))
	if err != nil {
		return cause.Corrupt.Errorf("resolve its target: %w", err)
	}
	source, target := filepath.Join(u.root.path, dir, path.Base(name)), parent.path+"/"+base
	info, err := os.Lstat(source)
	switch {
	case source == target:
		return nil // tar writes this for a file that it was given twice
	case err == nil && info.IsDir():
		return fmt.Errorf("it is a hard link to the directory %.200q", linkname)
	case err == nil:
		// Without AT_SYMLINK_FOLLOW this links a symbolic link itself, not what it points to.
		return parent.put(base, func() error {
			return os.NewSyscallError("link", unix.Linkat(unix.AT_FDCWD, source, unix.AT_FDCWD, target, 0))
		})
	case u.devices[source]:
		return u.skipDevice(parent, base)
	}

	lower := strings.TrimPrefix(source, u.root.path)
	if d := u.root.find(path.Dir(lower)); d != nil && d.lowerLinks[path.Base(lower)] != "" {
		lower = d.lowerLinks[path.Base(lower)]
	}
	if err := parent.remove(base); err != nil {
		return err
	}
	if parent.lowerLinks == nil {
		parent.lowerLinks = map[string]string{}
	}
	parent.lowerLinks[base] = lower
	return nil
}
