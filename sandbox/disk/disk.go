// Package disk gives the node a root file system that it can write to, and that lasts.
//
// The node's "/" is a folder in the data folder. What the host has is bind-mounted into it, so the user's
// files keep their paths. A few system folders are merged instead: the folder is the disk's, and each
// of the host's entries is mounted in it. Whatever is made beside those entries lands on the disk.
//
//	/                 the disk's
//	/tmp              the host's, mounted on a stub
//	/var/lib          the disk's
//	/var/lib/dpkg     the host's, mounted on a stub
//	/var/lib/mysql    the disk's: a pod made it
//
// An overlay cannot do this. In a user namespace it refuses a lower folder that has the host's mounts in
// it, and cannot copy up what the host's root owns. It would also keep writes from the user's own files.
//
// Read disk.go first. plan.go decides what becomes of each of the host's entries.
package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"crib/sandbox/layout"
)

// ErrFull is Mount's answer when there is no room for a stub. It has then changed no mount.
var ErrFull = errors.New("the data folder is full")

// Mount makes the disk the root of this mount namespace, in which no mount may be shared.
func Mount(l layout.Layout) error {
	p := plan{host: "/", disk: l.Disk(), dataDir: l.Data, merged: mergedFolders()}
	err := p.merge("/")
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		return fmt.Errorf("%w: %w", ErrFull, err)
	}
	if err != nil {
		return err
	}
	// pivot_root(2) needs a mount point.
	if err := unix.Mount(p.disk, p.disk, "", unix.MS_BIND, ""); err != nil {
		return fmt.Errorf("bind %s: %w", p.disk, err)
	}
	// One of the host's folders holds the disk. This keeps its recursive bind from copying the new root into itself.
	if err := unix.Mount("", p.disk, "", unix.MS_UNBINDABLE, ""); err != nil {
		return fmt.Errorf("make %s unbindable: %w", p.disk, err)
	}
	if err := p.mount(); err != nil {
		return err
	}
	return pivot(p.disk)
}

// mount makes the planned bind mounts.
func (p *plan) mount() error {
	for _, b := range p.binds {
		err := b.mount()
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
			slog.Warn("the node goes without a path of the host's", "path", b.source, "error", err)
		} else if err != nil {
			return fmt.Errorf("mount %s on %s: %w", b.source, b.target, err)
		}
	}
	return nil
}

type bind struct{ source, target string }

// mount uses open_tree(2), which can be told not to set off an automount.
func (b bind) mount() error {
	const flags = unix.OPEN_TREE_CLONE | unix.OPEN_TREE_CLOEXEC | unix.AT_RECURSIVE | unix.AT_NO_AUTOMOUNT
	tree, err := unix.OpenTree(unix.AT_FDCWD, b.source, flags)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	return unix.MoveMount(tree, "", unix.AT_FDCWD, b.target, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

func pivot(root string) error {
	if err := os.Chdir(root); err != nil {
		return err
	}
	// This leaves the old root mounted on top of the new one. See pivot_root(2).
	if err := unix.PivotRoot(".", "."); err != nil {
		return fmt.Errorf("pivot_root: %w", err)
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return fmt.Errorf("unmount the old root: %w", err)
	}
	return nil
}

// UserPath returns a path to a file of the node's that works outside the sandbox too. It must be
// called inside. Only a file on the disk gets another path than it has.
func UserPath(l layout.Layout, path string) string {
	dir, err := filepath.EvalSymlinks(filepath.Dir(path))
	if err != nil {
		return path
	}
	onDisk := filepath.Join(l.Disk(), dir)
	if !sameFile(dir, onDisk) {
		return path
	}
	return filepath.Join(onDisk, filepath.Base(path))
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
