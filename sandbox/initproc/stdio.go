package initproc

import (
	"strconv"
	"syscall"
	"unsafe"
)

// nullDevice is the device number of /dev/null: major 1, minor 3.
const nullDevice = 1<<8 | 3

// prepareStdio opens a terminal if c asks for one, and makes the container's user
// the owner of the stdio. It returns the terminal's master end, if any, for the node.
func prepareStdio(c Config) (toNode []int, err error) {
	if c.Terminal {
		master, err := openTerminal(c.Rows, c.Columns)
		if err != nil {
			return nil, stepError("open a terminal", err)
		}
		toNode = []int{master}
	}
	if c.Terminal && c.Root != "" { // an exec's terminal is not the console
		if err := bindConsole(); err != nil {
			return nil, stepError("mount /dev/console", err)
		}
	}
	// A program that opens /dev/stdout opens the pipe or terminal anew, and may have changed its user by then.
	for fd := range 3 {
		var stat syscall.Stat_t
		if syscall.Fstat(fd, &stat) != nil || stat.Rdev == nullDevice {
			continue
		}
		if err := syscall.Fchmod(fd, 0o666); err != nil {
			return nil, stepError("let every user reopen stdio", err)
		}
		if err := syscall.Fchown(fd, int(c.UID), -1); err != nil {
			return nil, stepError("give stdio to uid "+strconv.Itoa(int(c.UID)), err)
		}
	}
	return toNode, nil
}

// openTerminal makes a new pseudoterminal init's stdio and controlling terminal. See pty(7).
// It runs inside the container's root, so the terminal has a name in the container's own /dev/pts.
func openTerminal(rows, columns uint16) (master int, err error) {
	const mode = syscall.O_RDWR | syscall.O_NOCTTY | syscall.O_CLOEXEC
	master, err = syscall.Open("/dev/ptmx", mode, 0)
	if err != nil {
		return -1, err
	}
	// Unlock the other end, as unlockpt(3) does, and set the size.
	locked, size := int32(0), [4]uint16{rows, columns}
	err = rawSyscall(syscall.SYS_IOCTL, uintptr(master), syscall.TIOCSPTLCK, uintptr(unsafe.Pointer(&locked)))
	if err != nil {
		return -1, err
	}
	err = rawSyscall(syscall.SYS_IOCTL, uintptr(master), syscall.TIOCSWINSZ, uintptr(unsafe.Pointer(&size)))
	if err != nil {
		return -1, err
	}
	// Get the other end from the master, and not by its path, which the container could have redirected.
	terminal, _, errno := syscall.Syscall(syscall.SYS_IOCTL, uintptr(master), tiocGptPeer, mode)
	if errno != 0 {
		return -1, errno
	}
	for fd := range 3 {
		if err := syscall.Dup3(int(terminal), fd, 0); err != nil {
			return -1, err
		}
	}
	return master, rawSyscall(syscall.SYS_IOCTL, 0, syscall.TIOCSCTTY, 0)
}
