package images

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
	"time"

	securejoin "github.com/cyphar/filepath-securejoin"
	"golang.org/x/sys/unix"

	"crib/internal/cause"
)

// opaqueXattr on a directory makes overlayfs hide the contents of the same directory in lower layers.
const opaqueXattr = "user.overlay.opaque"

// finish does the part of unpacking that needs the lower layers to exist: whiteouts, opaque
// directories, hard links to lower files, and the attributes of directories.
func (u *unpacker) finish(lower stack) error {
	// AUFS's directories had to be unpacked, because hard links point into .wh..wh.plnk.
	for base := range u.root.children {
		if strings.HasPrefix(base, aufsPrefix) {
			if err := u.root.remove(base); err != nil {
				return err
			}
		}
	}
	u.root.attributes = stack{}.attributes()
	return u.finishDirectory(u.root, lower, lower)
}

// finishDirectory finishes d and all inside it. below is the same directory
// in the lower layers, and roots is those layers' root directories.
func (u *unpacker) finishDirectory(d *directory, below, roots stack) error {
	own := d.attributes
	if own == nil {
		own = below.attributes()
	}
	if d.opaque {
		// Overlayfs ignores the xattr on a layer's root, so index.visible handles that case.
		if d != u.root {
			if err := unix.Lsetxattr(d.path, opaqueXattr, []byte("y"), 0); err != nil {
				return fmt.Errorf("mark a directory opaque (the store's file system must support user xattrs): %w", err)
			}
		}
		below = nil
	}
	for base, target := range d.lowerLinks {
		source := roots.locate(target)
		if source == "" {
			return cause.Corrupt.Errorf("the hard link %q points to %.200q, which is no file in this layer or below it",
				base, target)
		}
		if err := os.Link(source, d.path+"/"+base); err != nil {
			return err
		}
	}
	replaced := map[string]bool{}
	for _, base := range d.whiteouts {
		// To overlayfs a whiteout is a character device 0:0, which hides that name in lower layers. Skip one
		// that hides nothing: in a directory that only this layer has, it would be listed as a broken entry.
		if top, _ := below.child(base); top == "" {
			continue
		}
		replaced[base] = true
		if err := unix.Mknod(d.path+"/"+base, unix.S_IFCHR, 0); err != nil && !errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("make a whiteout for %q: %w", base, err)
		}
	}
	for base, child := range d.children {
		var childBelow stack
		if replaced[base] {
			child.opaque = true
		} else {
			_, childBelow = below.child(base)
		}
		if err := u.finishDirectory(child, childBelow, roots); err != nil {
			return err
		}
	}
	// Set the attributes last. Creating entries would change the directory's
	// mtime, and they would inherit its group and ACL.
	return u.apply(d.path, own)
}

// A stack is the directories that overlayfs would merge into one, topmost first.
type stack []string

// child looks up base as overlayfs would. top is the path of the visible entry, or "" if
// there is none. If that is a directory, dirs is the directories that merge into it.
func (s stack) child(base string) (top string, dirs stack) {
	for _, dir := range s {
		path := dir + "/" + base
		info, err := os.Lstat(path)
		if err != nil {
			continue
		}
		if top == "" && info.Mode()&fs.ModeCharDevice == 0 { // every device in a layer is a whiteout
			top = path
		}
		if !info.IsDir() {
			break
		}
		dirs = append(dirs, path)
		if _, err := unix.Lgetxattr(path, opaqueXattr, nil); err == nil {
			break
		}
	}
	return top, dirs
}

// attributes returns those of the topmost directory, or defaults if there is none.
// They are for a directory that has files in a tar, but no entry of its own.
func (s stack) attributes() *attributes {
	if len(s) > 0 {
		if info, err := os.Lstat(s[0]); err == nil {
			stat := info.Sys().(*syscall.Stat_t)
			return &attributes{uid: int(stat.Uid), gid: int(stat.Gid), mode: stat.Mode & 0o7777, modified: info.ModTime()}
		}
	}
	return &attributes{mode: 0o755, modified: time.Now()}
}

// locate returns the path on disk of name, or "" if it is missing or a directory.
// Symbolic links among its parents are resolved inside the stack, never on the host.
func (s stack) locate(name string) string {
	dir, err := securejoin.SecureJoinVFS("/", path.Dir(name), s)
	if err != nil {
		return ""
	}
	top, dirs := s.walk(path.Join(dir, path.Base(name)))
	if dirs != nil {
		return ""
	}
	return top
}

func (s stack) walk(name string) (top string, dirs stack) {
	for _, part := range components(name) {
		top, s = s.child(part)
	}
	return top, s
}

// Lstat and Readlink make a stack a securejoin.VFS.

func (s stack) Lstat(name string) (fs.FileInfo, error) {
	top, _ := s.walk(name)
	return os.Lstat(top)
}

func (s stack) Readlink(name string) (string, error) {
	top, _ := s.walk(name)
	return os.Readlink(top)
}
