package node

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"crib/internal/guard"
	"crib/sandbox/doctor"
	"crib/sandbox/launch"
	"crib/sandbox/layout"
)

// DryRun is the role behind "crib doctor". It takes those steps of a node's start that
// depend on the host, reports how they went, and ends. It must be called on the main thread.
func DryRun() error {
	config, launcher, err := launch.ReadConfig()
	if err != nil {
		return err
	}
	n := &node{config: config}
	err = prepareNamespaces(config)
	if err == nil {
		err = <-guard.Start(n.startNetwork)
	}
	if err == nil && n.config.Layout.Data != "" {
		err = probeData(n.config.Layout.Data)
	}
	launch.Report(launcher, err)
	return nil
}

// probeData checks that the data folder can hold programs, and an overlay's writable layer.
func probeData(data string) error {
	var disk unix.Statfs_t
	if err := unix.Statfs(data, &disk); err != nil {
		return fmt.Errorf("statfs %s: %w", data, err)
	}
	if disk.Flags&unix.ST_NOEXEC != 0 {
		return doctor.Data.Errorf("the data folder is mounted noexec")
	}
	// Trying an overlay would double the node's start time, and ext4 and btrfs always support one.
	knownGood := disk.Type == unix.EXT4_SUPER_MAGIC || disk.Type == unix.BTRFS_SUPER_MAGIC
	if knownGood && disk.Flags&unix.ST_RDONLY == 0 {
		return nil
	}
	err := tryOverlay(filepath.Join(data, layout.Probe))
	if err == nil {
		return nil
	}
	// Start even on a full disk, since the user needs a running sandbox to remove images. On a
	// nearly full one the kernel mounts the overlay read-only, so the error is not always ENOSPC.
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) || disk.Blocks > 0 && disk.Bavail < 16 {
		slog.Warn("the data folder is too full to probe", "error", err)
		return nil
	}
	return doctor.Data.Errorf("the data folder cannot hold an overlay: %w", err)
}

func tryOverlay(dir string) error {
	if err := os.RemoveAll(dir); err != nil { // a killed node may have left it
		return err
	}
	defer os.RemoveAll(dir)
	for _, name := range []string{"lower/dir/old", "upper", "work"} {
		if err := os.MkdirAll(filepath.Join(dir, name), 0o700); err != nil {
			return err
		}
	}
	// The mount options name the folder by descriptor, since a comma or colon in its path would split them.
	fd, err := unix.Open(dir, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("open %s: %w", dir, err)
	}
	defer unix.Close(fd)
	merged := filepath.Join(layout.Scratch, layout.Probe)
	if err := os.Mkdir(merged, 0o700); err != nil {
		return err
	}
	defer os.Remove(merged)
	base := fmt.Sprint("/proc/1/fd/", fd)
	options := fmt.Sprintf("userxattr,volatile,lowerdir=%[1]s/lower,upperdir=%[1]s/upper,workdir=%[1]s/work", base)
	if err := unix.Mount("overlay", merged, "overlay", 0, options); err != nil {
		return fmt.Errorf("mount: %w", err)
	}
	defer unix.Unmount(merged, unix.MNT_DETACH) //nolint:errcheck // a lazy unmount cannot be refused

	// On some file systems the mount succeeds, but overlayfs cannot then record a deletion.
	if err := os.RemoveAll(merged + "/dir"); err != nil {
		return fmt.Errorf("make a whiteout: %w", err)
	}
	if err := os.Mkdir(merged+"/dir", 0o700); err != nil {
		return fmt.Errorf("make an opaque directory: %w", err)
	}
	if _, err := os.Stat(merged + "/dir/old"); !errors.Is(err, fs.ErrNotExist) {
		return errors.New("a deleted directory shows through")
	}
	return nil
}
