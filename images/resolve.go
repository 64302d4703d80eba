package images

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"

	securejoin "github.com/cyphar/filepath-securejoin"
)

// resolve follows the symbolic links in a directory's name as the container will: this layer's, and those
// of the lower layers. With lib -> usr/lib below, the entry lib/extra belongs in usr/lib. A directory
// lib in this layer would hide the link, and all that is reached through it.
func (u *unpacker) resolve(name string) (string, error) {
	return securejoin.SecureJoinVFS("/", name, mergedView{u})
}

// missedLink reports whether resolve took a name for a directory that lower has as a link.
func (u *unpacker) missedLink(lower stack) bool {
	for name := range u.notInLayer {
		if lower.isSymlink(name) {
			return true
		}
	}
	return false
}

// A mergedView is the layer as unpacked so far, over u.lower, as a securejoin.VFS.
type mergedView struct{ u *unpacker }

func (v mergedView) Lstat(name string) (fs.FileInfo, error) {
	u := v.u
	info, err := os.Lstat(u.root.path + name)
	if !errors.Is(err, fs.ErrNotExist) {
		return info, err
	}
	if !u.notInLayer[name] {
		u.notInLayer[name] = true
		u.nameBytes += int64(len(name))
	}
	if u.lower.isSymlink(name) && !u.root.hides(name) {
		return u.lower.Lstat(name)
	}
	return nil, err
}

func (v mergedView) Readlink(name string) (string, error) {
	target, err := os.Readlink(path.Join(v.u.root.path, name))
	if errors.Is(err, fs.ErrNotExist) {
		return v.u.lower.Readlink(name)
	}
	return target, err
}

// hides reports whether a whiteout or an opaque directory in d hides name in the lower layers.
func (d *directory) hides(name string) bool {
	for _, part := range components(name) {
		if d.opaque || slices.Contains(d.whiteouts, part) {
			return true
		}
		d = d.children[part]
		if d == nil {
			break
		}
	}
	return false
}

func (s stack) isSymlink(name string) bool {
	top, dirs := s.walk(name)
	if top == "" || dirs != nil {
		return false
	}
	info, err := os.Lstat(top)
	return err == nil && info.Mode()&fs.ModeSymlink != 0
}
