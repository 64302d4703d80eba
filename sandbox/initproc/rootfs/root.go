package rootfs

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"crib/sandbox/initproc"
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

// The two entries in the root of the template, the mount namespace that a container's starts as a copy of.
const (
	TemplateRoot = "/root"
	TemplateNull = "/null"
)

// buildRoot takes what it needs from the node's mounts, assembles that in a new
// mount namespace, and makes it "/". It returns that namespace.
func buildRoot(config Root, workDir string) (namespace int, err error) {
	mounts := withDevices(config.Mounts)
	sources := make([]detached, len(mounts))
	for i, m := range mounts {
		if sources[i], err = detach(m); err != nil {
			return -1, fmt.Errorf("mount %s on %s: %w", m.Source, m.Destination, err)
		}
	}
	overlay, err := detach(specs.Mount{Type: "bind", Source: config.Path})
	if err != nil {
		return -1, fmt.Errorf("take the root %s: %w", config.Path, err)
	}
	if namespace, err = leaveNode(); err != nil {
		return -1, fmt.Errorf("create the mount namespace: %w", err)
	}
	if err := unix.MoveMount(overlay.fd, "", unix.AT_FDCWD, TemplateRoot, unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
		return -1, fmt.Errorf("mount the root: %w", err)
	}

	root := rootDir{overlay.fd}
	for i, m := range mounts {
		if err := root.attach(sources[i], m.Destination); err != nil {
			return -1, fmt.Errorf("mount %s on %s: %w", m.Source, m.Destination, err)
		}
		if isOwnDev(m) {
			if err := addDeviceLinks(sources[i]); err != nil {
				return -1, err
			}
		}
	}
	if _, err := root.create(workDir, true); err != nil {
		return -1, initproc.BadProcess(fmt.Errorf("create the working directory %q: %w", workDir, err))
	}
	if err := root.restrict(config); err != nil {
		return -1, err
	}
	return namespace, root.pivot(config.Propagation)
}

// leaveNode moves to a copy of the template. From here on, no path leads to a file of the user's.
func leaveNode() (namespace int, err error) {
	namespaces, err := unix.Open("/proc/thread-self/ns", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(namespaces)
	if err := unix.Setns(initproc.JoinFD, unix.CLONE_NEWNS); err != nil {
		return -1, err
	}
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return -1, err
	}
	return unix.Openat(namespaces, "mnt", unix.O_RDONLY|unix.O_CLOEXEC, 0)
}

func isOwnDev(m specs.Mount) bool { return m.Destination == "/dev" && m.Type == "tmpfs" }

func withDevices(mounts []specs.Mount) (all []specs.Mount) {
	for _, m := range mounts {
		all = append(all, m)
		if isOwnDev(m) {
			for _, path := range devices {
				all = append(all, specs.Mount{Type: "bind", Source: path, Destination: path})
			}
		}
	}
	return all
}

func addDeviceLinks(dev detached) error {
	for _, link := range deviceLinks {
		if err := unix.Symlinkat(link[1], dev.fd, link[0]); err != nil {
			return fmt.Errorf("add /dev/%s: %w", link[0], err)
		}
	}
	return nil
}

func (r rootDir) restrict(config Root) error {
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
	return detach(specs.Mount{Type: "bind", Source: TemplateNull})
}

// pivot swaps the roots and drops the old one, which pivot_root(".", ".") leaves stacked on the new.
func (r rootDir) pivot(propagation string) error {
	if err := unix.Fchdir(r.fd); err != nil {
		return fmt.Errorf("enter the root: %w", err)
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return fmt.Errorf("pivot_root: %w", err)
	}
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
