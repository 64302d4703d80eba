package images

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"syscall"
	"time"

	securejoin "github.com/cyphar/filepath-securejoin"
	"golang.org/x/sys/unix"

	"crib/internal/cause"
)

const opaqueXattr = "user.overlay.opaque"

// settle finishes an unpacked layer, now that the layers below it exist.
func (u *unpacker) settle(lower stack) error {
	return u.settleDirectory(u.root, lower, lower)
}

// settleDirectory gets the same directory in the lower layers, and those layers' roots.
func (u *unpacker) settleDirectory(d *directory, below, roots stack) error {
	own := d.attributes
	if own == nil {
		own = below.attributes()
	}
	if d.opaque {
		// A mark on the root would do nothing: see index.visible.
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
			return cause.Corrupt.Errorf("the hard link %q points to %.200q, which is no file in this layer or below it", base, target)
		}
		if err := os.Link(source, d.path+"/"+base); err != nil {
			return err
		}
	}
	replaced := map[string]bool{}
	for _, base := range d.whiteouts {
		// A whiteout hides only what is below. One that hides nothing would
		// show up as a broken entry in a directory that is not merged.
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
		if err := u.settleDirectory(child, childBelow, roots); err != nil {
			return err
		}
	}
	// Last, or the entries above would change its time and inherit its group and ACL.
	return u.apply(d.path, own)
}

// A stack is the directories that overlayfs would merge into one, topmost first.
type stack []string

// child returns the real path of a name, or "" if the merged directory lacks it, and its stack if it is a directory.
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

// attributes returns what a directory keeps when a layer above only implies it.
func (s stack) attributes() *attributes {
	if len(s) > 0 {
		if info, err := os.Lstat(s[0]); err == nil {
			stat := info.Sys().(*syscall.Stat_t)
			return &attributes{uid: int(stat.Uid), gid: int(stat.Gid), mode: stat.Mode & 0o7777, modified: info.ModTime()}
		}
	}
	return &attributes{mode: 0o755, modified: time.Now()}
}

// locate returns the real path of anything but a directory, or "". Symbolic links on the way stay within the stack.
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
