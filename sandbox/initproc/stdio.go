package initproc

import (
	"fmt"
	"os"

	"github.com/creack/pty"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

// prepareStdio returns the master end of the terminal, if there is to be one.
func prepareStdio(process *specs.Process) (master *os.File, err error) {
	if process.Terminal {
		if master, err = openTerminal(process.ConsoleSize); err != nil {
			return nil, fmt.Errorf("open a terminal: %w", err)
		}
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
	return master, nil
}

var nullDevice = unix.Mkdev(1, 3)

// openTerminal runs inside the root, so the terminal is one of the container's
// own /dev/pts and has a name there.
func openTerminal(size *specs.Box) (*os.File, error) {
	master, terminal, err := pty.Open()
	if err != nil {
		return nil, err
	}
	defer terminal.Close()
	if size != nil {
		if err := pty.Setsize(master, &pty.Winsize{Rows: uint16(size.Height), Cols: uint16(size.Width)}); err != nil {
			return nil, err
		}
	}
	for fd := range 3 {
		if err := unix.Dup3(int(terminal.Fd()), fd, 0); err != nil {
			return nil, err
		}
	}
	return master, unix.IoctlSetInt(0, unix.TIOCSCTTY, 0)
}
