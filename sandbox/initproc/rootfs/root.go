package rootfs

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"crib/sandbox/initproc"
)

// The devices and links that the OCI specification requires in every container. A user
// namespace may not make device nodes, so the devices are bind mounts of the host's.
var (
	devices     = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}
	deviceLinks = [][2]string{
		{"ptmx", "pts/ptmx"},
		{"core", "/proc/kcore"},
		{"fd", "/proc/self/fd"},
		{"stdin", "/proc/self/fd/0"},
		{"stdout", "/proc/self/fd/1"},
		{"stderr", "/proc/self/fd/2"},
	}
)

// A container's mount namespace starts as a copy of the template, whose root has only these two entries.
const (
	TemplateRoot = "/root" // where the container's root is assembled
	TemplateNull = "/null" // the host's /dev/null, to mask files with
)

// buildRoot builds the container's file system in a new mount namespace, and returns that namespace.
// It makes the mounts first, while the node's paths are in reach. Then it changes
// namespace, attaches them below the container's root, and makes that root "/".
func buildRoot(config Root, workDir string) (namespace int, err error) {
	mounts := withDevices(config.Mounts)
	sources := make([]detached, len(mounts))
	for i, m := range mounts {
		sources[i], err = newDetached(m)
		if err != nil {
			return -1, fmt.Errorf("mount %s on %s: %w", m.Source, m.Destination, err)
		}
	}
	overlay, err := newDetached(specs.Mount{Type: "bind", Source: config.Path})
	if err != nil {
		return -1, fmt.Errorf("take the root %s: %w", config.Path, err)
	}
	namespace, err = newMountNamespace()
	if err != nil {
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
			if err := fillDev(sources[i], config.Console); err != nil {
				return -1, err
			}
		}
	}
	if _, err := root.create(workDir, true, makeEntry); err != nil {
		return -1, initproc.BadProcess(fmt.Errorf("create the working directory %q: %w", workDir, err))
	}
	if err := root.restrict(config); err != nil {
		return -1, err
	}
	return namespace, root.pivot(config.Propagation)
}

// newMountNamespace moves this thread to a copy of the template. From then on, no path leads to the user's files.
func newMountNamespace() (namespace int, err error) {
	// Open this first, since the template has no /proc.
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

// isOwnDev reports whether m gives the container an empty /dev of its own, which init must fill.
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

// fillDev adds the links, and the file on which initproc mounts the terminal once it has opened one.
func fillDev(dev detached, console bool) error {
	if console {
		if err := makeEntry(dev.fd, "console", false); err != nil {
			return fmt.Errorf("add /dev/console: %w", err)
		}
	}
	for _, link := range deviceLinks {
		if err := unix.Symlinkat(link[1], dev.fd, link[0]); err != nil {
			return fmt.Errorf("add /dev/%s: %w", link[0], err)
		}
	}
	return nil
}

// restrict applies the spec's read-only paths, masked paths and read-only root.
func (r rootDir) restrict(config Root) error {
	for _, path := range config.ReadonlyPaths {
		if err := r.mountOver(path, readOnlyCopy); err != nil {
			return fmt.Errorf("make %s read-only: %w", path, err)
		}
	}
	for _, path := range config.MaskedPaths {
		if err := r.mountOver(path, emptyMount); err != nil {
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

// mountOver attaches the result of newMount on top of path. It does nothing if the path does not exist.
func (r rootDir) mountOver(path string, newMount func(target int) (detached, error)) error {
	target, err := r.open(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) {
		return nil
	}
	if err != nil {
		return err
	}
	defer unix.Close(target)
	source, err := newMount(target)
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

// emptyMount returns a mount that hides target: an empty tmpfs for a directory, and /dev/null for a file.
func emptyMount(target int) (detached, error) {
	if isDir(target) {
		return newDetached(specs.Mount{Type: "tmpfs", Source: "tmpfs", Options: []string{"ro", "mode=755"}})
	}
	// Use the host's /dev/null, since the image could have put anything at its own (CVE-2025-31133).
	return newDetached(specs.Mount{Type: "bind", Source: TemplateNull})
}

// pivot makes r the root. pivot_root(".", ".") leaves the old root mounted on top of it, to be unmounted.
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
