package initproc

import (
	"fmt"
	"os"

	"github.com/creack/pty"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"crib/sandbox/fdpass"
)

// prepareStdio sends the node the one byte that it waits for, with the terminal if there is one.
func prepareStdio(process *specs.Process) error {
	var toNode []int
	if process.Terminal {
		master, err := openTerminal(process.ConsoleSize)
		if err != nil {
			return fmt.Errorf("open a terminal: %w", err)
		}
		defer master.Close()
		toNode = append(toNode, int(master.Fd()))
	}
	// Opening /dev/stdout opens the pipe or terminal anew, which only its owner may do.
	for fd := range 3 {
		var stat unix.Stat_t
		if unix.Fstat(fd, &stat) != nil || stat.Rdev == nullDevice {
			continue
		}
		if err := unix.Fchown(fd, int(process.User.UID), -1); err != nil {
			return fmt.Errorf("give stdio to uid %d: %w", process.User.UID, err)
		}
	}
	return fdpass.Send(socketFD, toNode...)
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
