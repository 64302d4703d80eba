package initproc

import (
	"errors"
	"syscall"
	"unsafe"
)

// From <linux/mount.h> and <linux/fcntl.h>. These two calls have the same number on every architecture.
const (
	sysOpenTree, sysMoveMount = 428, 429

	openTreeClone       = 0x1
	moveMountFEmptyPath = 0x4
	atEmptyPath         = 0x1000
)

// bindConsole shows the terminal on stdin at /dev/console, as the OCI specification asks.
// It does nothing if a volume has replaced /dev with a folder that has no console.
func bindConsole() error {
	empty, console := []byte("\x00"), []byte("/dev/console\x00")
	terminal, _, errno := syscall.Syscall(sysOpenTree,
		0, uintptr(unsafe.Pointer(&empty[0])), atEmptyPath|openTreeClone|syscall.O_CLOEXEC)
	if errno != 0 {
		return errno
	}
	// The target is an absolute path, so the descriptor before it is ignored.
	_, _, errno = syscall.Syscall6(sysMoveMount,
		terminal, uintptr(unsafe.Pointer(&empty[0])), 0, uintptr(unsafe.Pointer(&console[0])), moveMountFEmptyPath, 0)
	if errno != 0 && !errors.Is(errno, syscall.ENOENT) {
		return errno
	}
	return nil
}
