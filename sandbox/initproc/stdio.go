package initproc

import (
	"fmt"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

// prepareStdio returns the master end of the terminal, if there is to be one.
func prepareStdio(process *specs.Process) (toNode []int, err error) {
	if process.Terminal {
		master, err := openTerminal(process.ConsoleSize)
		if err != nil {
			return nil, fmt.Errorf("open a terminal: %w", err)
		}
		toNode = []int{master}
	}
	// Opening /dev/stdout opens the pipe or terminal anew, which only its owner may do.
	for fd := range 3 {
		var stat unix.Stat_t
		if unix.Fstat(fd, &stat) != nil || stat.Rdev == nullDevice {
			continue
		}
		if err := unix.Fchown(fd, int(process.User.UID), -1); err != nil {
			return nil, fmt.Errorf("give stdio to uid %d: %w", process.User.UID, err)
		}
	}
	return toNode, nil
}

var nullDevice = unix.Mkdev(1, 3)

// openTerminal runs inside the root, so the terminal is one of the container's
// own /dev/pts and has a name there.
func openTerminal(size *specs.Box) (master int, err error) {
	if master, err = unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC, 0); err != nil {
		return -1, err
	}
	if err := unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0); err != nil {
		return -1, err
	}
	if size != nil {
		if err := unix.IoctlSetWinsize(master, unix.TIOCSWINSZ, &unix.Winsize{Row: uint16(size.Height), Col: uint16(size.Width)}); err != nil {
			return -1, err
		}
	}
	// Asking the master for its other end trusts no path, which the container could have changed.
	terminal, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(master), unix.TIOCGPTPEER, unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC)
	if errno != 0 {
		return -1, errno
	}
	for fd := range 3 {
		if err := unix.Dup3(int(terminal), fd, 0); err != nil {
			return -1, err
		}
	}
	return master, unix.IoctlSetInt(0, unix.TIOCSCTTY, 0)
}
