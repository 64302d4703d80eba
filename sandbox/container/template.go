package container

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"crib/internal/thread"
	"crib/sandbox/initproc/rootfs"
	"crib/sandbox/layout"
)

// NewTemplate returns an almost empty mount namespace, which init copies for each
// container. Copying the node's would take longer with every pod, whose mounts are all in there.
func NewTemplate() (template *os.File, err error) {
	dir := filepath.Join(layout.Scratch, "template")
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	if err := thread.Disposable(func() (err error) {
		if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
			return err
		}
		if template, err = os.Open("/proc/thread-self/ns/mnt"); err != nil {
			return err
		}
		if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
			return err
		}
		if err := errors.Join(
			unix.Mount("tmpfs", dir, "tmpfs", 0, "mode=700"),
			os.Mkdir(dir+rootfs.TemplateRoot, 0o700),
			os.WriteFile(dir+rootfs.TemplateNull, nil, 0o600),
			unix.Mount(os.DevNull, dir+rootfs.TemplateNull, "", unix.MS_BIND, ""),
			unix.Chdir(dir),
			unix.PivotRoot(".", "."),
		); err != nil {
			return err
		}
		return unix.Unmount(".", unix.MNT_DETACH)
	}); err != nil {
		return nil, fmt.Errorf("make the containers' first mount namespace: %w", err)
	}
	return template, nil
}
