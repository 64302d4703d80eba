package initproc

import (
	"errors"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	"golang.org/x/sys/unix"
)

// rootDir finds mount targets in a container's root. The image chooses the
// links in there, and other containers may be changing a shared volume, so each
// target is a descriptor that the kernel resolved inside the root. Init's
// descriptors all close at execve(2).
type rootDir struct {
	path string
	fd   int
}

func (r rootDir) open(path string) (int, error) {
	for {
		fd, err := unix.Openat2(r.fd, path, &unix.OpenHow{
			Flags:   unix.O_PATH | unix.O_CLOEXEC,
			Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS,
		})
		if !errors.Is(err, unix.EAGAIN) { // a mount or rename anywhere, during a step through ".."
			return fd, err
		}
	}
}

// create opens path, and first makes it and its parents if they are missing.
func (r rootDir) create(path string, dir bool) (int, error) {
	if fd, err := r.open(path); !errors.Is(err, unix.ENOENT) {
		return fd, err
	}
	// A link may dangle, as /etc/resolv.conf often does. What it points to is made.
	resolved, err := securejoin.SecureJoin(r.path, path)
	if err != nil {
		return -1, err
	}
	names := strings.Split(strings.TrimPrefix(resolved, r.path+"/"), "/")
	parent := r.fd
	for i, name := range names {
		if dir || i < len(names)-1 {
			err = unix.Mkdirat(parent, name, 0o755)
		} else {
			err = unix.Mknodat(parent, name, unix.S_IFREG|0o644, 0)
		}
		if err != nil && !errors.Is(err, unix.EEXIST) {
			return -1, err
		}
		parent, err = unix.Openat2(parent, name, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
		if err != nil {
			return -1, err
		}
	}
	return parent, nil
}

func (r rootDir) attach(source detached, destination string) error {
	if source.kernelView {
		// Behind a link, the masks would miss it (CVE-2023-27561).
		if _, err := unix.Readlinkat(r.fd, "."+destination, make([]byte, 1)); err == nil {
			return errors.New("the image has a symbolic link there")
		}
	}
	dir := isDir(source.fd)
	target, err := r.create(destination, dir)
	if err != nil {
		return err
	}
	defer unix.Close(target)
	switch {
	case dir && !isDir(target):
		return badProcess{errors.New("the source is a directory, but the image has a file there")}
	case !dir && isDir(target):
		return badProcess{errors.New("the source is a file, but the image has a directory there")}
	}
	return source.moveTo(target)
}

func isDir(fd int) bool {
	var stat unix.Stat_t
	return unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR
}
