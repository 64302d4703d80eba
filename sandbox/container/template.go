package container

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"crib/internal/thread"
	"crib/sandbox/initproc/rootfs"
	"crib/sandbox/layout"
)

// NewTemplate returns an almost empty mount namespace, which init copies for each container.
// A copy of the node's namespace would take longer with every pod, since it holds the mounts of them all.
func NewTemplate() (template *os.File, err error) {
	dir := filepath.Join(layout.Scratch, "template")
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	err = thread.Disposable(func() (err error) {
		if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
			return err
		}
		// The open file keeps the namespace alive after this thread has ended.
		template, err = os.Open("/proc/thread-self/ns/mnt")
		if err != nil {
			return err
		}
		return pivotToEmptyRoot(dir)
	})
	if err != nil {
		return nil, fmt.Errorf("make the containers' first mount namespace: %w", err)
	}
	return template, nil
}

// pivotToEmptyRoot replaces all mounts of the calling thread's namespace with a tmpfs, which it prepares at dir.
func pivotToEmptyRoot(dir string) error {
	// Without this, the mounts and unmounts below could propagate to the node's namespace.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("make the mounts private: %w", err)
	}
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "mode=700"); err != nil {
		return fmt.Errorf("mount a tmpfs on %s: %w", dir, err)
	}
	if err := os.Mkdir(dir+rootfs.TemplateRoot, 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(dir+rootfs.TemplateNull, nil, 0o600); err != nil {
		return err
	}
	if err := unix.Mount(os.DevNull, dir+rootfs.TemplateNull, "", unix.MS_BIND, ""); err != nil {
		return fmt.Errorf("bind %s: %w", os.DevNull, err)
	}
	if err := unix.Chdir(dir); err != nil {
		return fmt.Errorf("enter %s: %w", dir, err)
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
