package rootfs

import (
	"errors"
	"strings"

	"golang.org/x/sys/unix"

	"crib/sandbox/initproc"
)

// rootDir finds mount targets in a container's root. A path there cannot be trusted: the image
// chooses the symbolic links, and other containers may be changing a shared volume. So each target
// is a descriptor, which the kernel resolved without leaving the root. See openat2(2).
// A descriptor that init leaves open does no harm, since they all close at execve(2).
type rootDir struct{ fd int }

func (r rootDir) open(path string) (int, error) {
	for {
		fd, err := unix.Openat2(r.fd, path, &unix.OpenHow{
			Flags:   unix.O_PATH | unix.O_CLOEXEC,
			Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS,
		})
		// EAGAIN asks for a retry: a mount or rename happened somewhere while the kernel followed a "..".
		if !errors.Is(err, unix.EAGAIN) {
			return fd, err
		}
	}
}

// maker makes an empty directory or file.
type maker func(parent int, name string, dir bool) error

func makeEntry(parent int, name string, dir bool) error {
	if dir {
		return unix.Mkdirat(parent, name, 0o755)
	}
	return unix.Mknodat(parent, name, unix.S_IFREG|0o644, 0)
}

// create opens path, and first makes it and its parents if they are missing.
func (r rootDir) create(path string, dir bool, makeMissing maker) (int, error) {
	if fd, err := r.open(path); !errors.Is(err, unix.ENOENT) {
		return fd, err
	}
	path = strings.TrimRight(path, "/")
	slash := strings.LastIndex(path, "/")
	parentPath, name := path[:slash+1], path[slash+1:]
	parent, err := r.create(parentPath, true, makeMissing)
	if err != nil {
		return -1, err
	}
	defer unix.Close(parent)
	// For a dangling link, as /etc/resolv.conf often is, create what it points to.
	if target, isLink := readLink(parent, name); isLink {
		if !strings.HasPrefix(target, "/") {
			target = parentPath + target
		}
		return r.create(target, dir, makeMissing)
	}
	err = makeMissing(parent, name, dir)
	if err != nil && !errors.Is(err, unix.EEXIST) {
		return -1, err
	}
	return r.open(path)
}

func readLink(dir int, name string) (target string, isLink bool) {
	var buffer [unix.PathMax]byte
	n, err := unix.Readlinkat(dir, name, buffer[:])
	return string(buffer[:max(n, 0)]), err == nil
}

// attach mounts source at destination, which it creates if need be.
func (r rootDir) attach(source detached, destination string) error {
	if source.procOrSysfs {
		// If /proc or /sys were mounted through a link, the masked paths could miss it (CVE-2023-27561).
		if _, isLink := readLink(r.fd, "."+destination); isLink {
			return errors.New("the image has a symbolic link there")
		}
	}
	dir := isDir(source.fd)
	target, err := r.create(destination, dir, makeMountPoint)
	if err != nil {
		return err
	}
	defer unix.Close(target)
	switch {
	case dir && !isDir(target):
		return initproc.BadProcess(errors.New("the source is a directory, but the image has a file there"))
	case !dir && isDir(target):
		return initproc.BadProcess(errors.New("the source is a file, but the image has a directory there"))
	}
	return source.moveTo(target)
}

func isDir(fd int) bool {
	var stat unix.Stat_t
	return unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR
}
