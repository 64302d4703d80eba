package initproc

import (
	"strconv"
	"syscall"
	"unsafe"
)

const nullDevice = 1<<8 | 3

// prepareStdio returns the master end of the terminal, if there is to be one.
func prepareStdio(c Config) (toNode []int, err error) {
	if c.Terminal {
		master, err := openTerminal(c.Rows, c.Columns)
		if err != nil {
			return nil, failed("open a terminal", err)
		}
		toNode = []int{master}
	}
	// Opening /dev/stdout opens the pipe or terminal anew, which only its owner may do.
	for fd := range 3 {
		var stat syscall.Stat_t
		if syscall.Fstat(fd, &stat) != nil || stat.Rdev == nullDevice {
			continue
		}
		if err := syscall.Fchown(fd, int(c.UID), -1); err != nil {
			return nil, failed("give stdio to uid "+strconv.Itoa(int(c.UID)), err)
		}
	}
	return toNode, nil
}

// openTerminal runs inside the root, so the terminal is one of the container's
// own /dev/pts and has a name there.
func openTerminal(rows, columns uint16) (master int, err error) {
	const mode = syscall.O_RDWR | syscall.O_NOCTTY | syscall.O_CLOEXEC
	if master, err = syscall.Open("/dev/ptmx", mode, 0); err != nil {
		return -1, err
	}
	locked, size := int32(0), [4]uint16{rows, columns}
	if err := call(syscall.SYS_IOCTL, uintptr(master), syscall.TIOCSPTLCK, uintptr(unsafe.Pointer(&locked))); err != nil {
		return -1, err
	}
	if err := call(syscall.SYS_IOCTL, uintptr(master), syscall.TIOCSWINSZ, uintptr(unsafe.Pointer(&size))); err != nil {
		return -1, err
	}
	// Asking the master for its other end trusts no path, which the container could have changed.
	terminal, _, errno := syscall.Syscall(syscall.SYS_IOCTL, uintptr(master), tiocGptPeer, mode)
	if errno != 0 {
		return -1, errno
	}
	for fd := range 3 {
		if err := syscall.Dup3(int(terminal), fd, 0); err != nil {
			return -1, err
		}
	}
	return master, call(syscall.SYS_IOCTL, 0, syscall.TIOCSCTTY, 0)
}
