// Package sealed starts crib's own binary again, from a read-only mount of it.
//
// A container can reach the binary of init through /proc/self/exe. The container's root user
// is the user who owns that file, and could otherwise overwrite it (CVE-2019-5736).
// The mount also keeps working when the file is replaced or deleted, as "go run" does.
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

// Open makes the read-only mount of the running executable.
func Open() (Binary, error) {
	tree, err := unix.OpenTree(unix.AT_FDCWD, "/proc/self/exe", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return Binary{}, fmt.Errorf("bind crib's binary: %w", err)
	}
	// open_tree(2) puts the mount in an anonymous namespace. Closing tree ends that, and leaves the mount in none.
	defer unix.Close(tree)
	readOnly := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}
	if err := unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH, &readOnly); err != nil {
		return Binary{}, fmt.Errorf("make crib's binary read-only: %w", err)
	}
	fd, err := unix.Open(fmt.Sprintf("/proc/self/fd/%d", tree), unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return Binary{}, fmt.Errorf("open crib's binary: %w", err)
	}
	return Binary{uintptr(fd)}, nil
}

// Inherited returns the Binary with which this process was started.
func Inherited() Binary { return Binary{initproc.BinaryFD} }

// Start runs the binary with name as its argv[0], which selects its role. The child's
// descriptors are stdio, the binary, and then extra.
func (b Binary) Start(name string, stdio [3]*os.File, attr syscall.ProcAttr, extra ...uintptr) (*reaper.Child, error) {
	attr.Files = append([]uintptr{stdio[0].Fd(), stdio[1].Fd(), stdio[2].Fd(), b.fd}, extra...)
	child, err := reaper.Start(fmt.Sprintf("/proc/self/fd/%d", initproc.BinaryFD), []string{name}, attr)
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	return child, nil
}

// Env is the environment for init and the holder. With GOMAXPROCS=1, the Go runtime starts fewer threads.
var Env = []string{"GOMAXPROCS=1"}
