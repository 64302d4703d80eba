// Package sealed starts crib's own binary again, from a view of it that nobody can write to.
//
// A container reaches that file through /proc/self/exe, and its root is the user
// who owns it (CVE-2019-5736). The view also stays the same when the file is
// replaced or deleted, as "go run" does.
package sealed

import (
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"crib/sandbox/initproc"
	"crib/sandbox/process/reaper"
)

// Binary is crib's executable on a read-only mount that is in no namespace, and
// so cannot be remounted.
type Binary struct{ fd uintptr }

// Open seals the running executable.
func Open() (Binary, error) {
	tree, err := unix.OpenTree(unix.AT_FDCWD, "/proc/self/exe", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return Binary{}, fmt.Errorf("bind crib's binary: %w", err)
	}
	defer unix.Close(tree) // dissolves the mount's own small namespace
	if err := unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
		return Binary{}, fmt.Errorf("make crib's binary read-only: %w", err)
	}
	fd, err := unix.Open(fmt.Sprintf("/proc/self/fd/%d", tree), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return Binary{}, fmt.Errorf("open crib's binary: %w", err)
	}
	return Binary{uintptr(fd)}, nil
}

// Start runs the binary in the role that name selects. The child's descriptors
// are stdio, the binary, and then extra.
func (b Binary) Start(name string, stdio [3]*os.File, attr syscall.ProcAttr, extra ...uintptr) (*reaper.Child, error) {
	attr.Files = append([]uintptr{stdio[0].Fd(), stdio[1].Fd(), stdio[2].Fd(), b.fd}, extra...)
	child, err := reaper.Start(fmt.Sprintf("/proc/self/fd/%d", initproc.BinaryFD), []string{name}, attr)
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	return child, nil
}

// Light is the environment for init and the holder: one processor starts fewer threads.
var Light = []string{"GOMAXPROCS=1"}
