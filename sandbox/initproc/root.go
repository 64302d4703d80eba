package initproc

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

// What the OCI specification has every runtime supply. A user namespace may not
// make device nodes, so these are the host's, bound into place.
var (
	devices     = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}
	deviceLinks = [][2]string{
		{"ptmx", "pts/ptmx"},
		{"fd", "/proc/self/fd"},
		{"stdin", "/proc/self/fd/0"},
		{"stdout", "/proc/self/fd/1"},
		{"stderr", "/proc/self/fd/2"},
	}
)

// buildRoot fills the root in init's new mount namespace, then makes it "/".
func buildRoot(config *Root, workDir string) error {
	// Sources come first. A copy of a mount shares events with the node only if
	// it is taken before the next step, which keeps all other mounts to ourselves.
	sources := make([]detached, len(config.Mounts))
	for i, m := range config.Mounts {
		var err error
		if sources[i], err = detach(m); err != nil {
			return fmt.Errorf("mount %s on %s: %w", m.Source, m.Destination, err)
		}
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return fmt.Errorf("stop mounts from reaching the node: %w", err)
	}
	root, err := openRoot(config.Path)
	if err != nil {
		return err
	}
	for i, m := range config.Mounts {
		if err := root.attach(sources[i], m.Destination); err != nil {
			return fmt.Errorf("mount %s on %s: %w", m.Source, m.Destination, err)
		}
		if m.Destination == "/dev" && m.Type == "tmpfs" {
			if err := root.addDevices(sources[i]); err != nil {
				return err
			}
		}
	}
	if _, err := root.create(workDir, true); err != nil {
		return badProcess{fmt.Errorf("create the working directory %q: %w", workDir, err)}
	}
	if err := root.restrict(config); err != nil {
		return err
	}
	return root.pivot(config.Propagation)
}

func (r rootDir) addDevices(dev detached) error {
	for _, path := range devices {
		device, err := detach(specs.Mount{Type: "bind", Source: path})
		if err == nil {
			err = r.attach(device, path)
		}
		if err != nil {
			return fmt.Errorf("add %s: %w", path, err)
		}
	}
	for _, link := range deviceLinks {
		if err := unix.Symlinkat(link[1], dev.fd, link[0]); err != nil {
			return fmt.Errorf("add /dev/%s: %w", link[0], err)
		}
	}
	return nil
}

func (r rootDir) restrict(config *Root) error {
	for _, path := range config.ReadonlyPaths {
		if err := r.cover(path, readOnlyCopy); err != nil {
			return fmt.Errorf("make %s read-only: %w", path, err)
		}
	}
	for _, path := range config.MaskedPaths {
		if err := r.cover(path, blank); err != nil {
			return fmt.Errorf("mask %s: %w", path, err)
		}
	}
	if config.Readonly {
		if err := setAttributes(r.fd, 0, unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
			return fmt.Errorf("make the root read-only: %w", err)
		}
	}
	return nil
}

// cover mounts something over path, if the root has such a path.
func (r rootDir) cover(path string, lid func(target int) (detached, error)) error {
	target, err := r.open(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) {
		return nil
	} else if err != nil {
		return err
	}
	defer unix.Close(target)
	source, err := lid(target)
	if err != nil {
		return err
	}
	defer unix.Close(source.fd)
	return source.moveTo(target)
}

func readOnlyCopy(target int) (detached, error) {
	fd, err := unix.OpenTree(target, "", unix.AT_EMPTY_PATH|cloneTree)
	if err != nil {
		return detached{}, err
	}
	return detached{fd: fd}, setAttributes(fd, unix.AT_RECURSIVE, unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
}

func blank(target int) (detached, error) {
	if isDir(target) {
		return detach(specs.Mount{Type: "tmpfs", Source: "tmpfs", Options: []string{"ro", "mode=755"}})
	}
	// The host's, since the image could have put anything at its own /dev/null (CVE-2025-31133).
	return detach(specs.Mount{Type: "bind", Source: "/dev/null"})
}

// pivot swaps the roots and drops the old one, which pivot_root(".", ".") leaves stacked on the new.
func (r rootDir) pivot(propagation string) error {
	if err := unix.Fchdir(r.fd); err != nil {
		return fmt.Errorf("enter the root: %w", err)
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return fmt.Errorf("pivot_root: %w", err)
	}
	// The old tree's mounts are slaves, so unmounting them does not touch the node's.
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return fmt.Errorf("unmount the old root: %w", err)
	}
	if propagation == "rshared" {
		if err := unix.Mount("", "/", "", unix.MS_SHARED, ""); err != nil {
			return fmt.Errorf("share the root: %w", err)
		}
	}
	return nil
}
