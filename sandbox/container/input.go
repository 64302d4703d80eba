package container

import (
	"io"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// copyInput copies a client's input to the process. It returns nil when the client
// ends its input, and an error when the client or the process is gone.
func (p *process) copyInput(input io.Reader) error {
	_, err := io.Copy(&inputWriter{process: p}, input)
	return err
}

// sendEOF gives the process an end of file on stdin. Closing a terminal would end its output too, so there it
// types Ctrl-D. After an unfinished line that takes two: the first only passes the line on. See termios(3).
func (p *process) sendEOF() {
	switch {
	case !p.terminal:
		p.stdin.Close()
	case p.midLine.Load():
		_, _ = p.stdin.WriteString("\x04\x04")
	default:
		_, _ = p.stdin.WriteString("\x04")
	}
}

// inputWriter is a process's stdin, as one client writes to it.
type inputWriter struct {
	*process
	grown bool // growPipe has been called
}

func (w *inputWriter) Write(data []byte) (int, error) {
	if len(data) >= largeTransfer && !w.grown {
		growPipe(w.stdin)
		w.grown = true
	}
	if len(data) > 0 {
		last := data[len(data)-1]
		w.midLine.Store(last != '\n' && last != '\r')
	}
	return w.stdin.Write(data)
}

// hasUnreadInput reports whether the stdin pipe holds anything. A terminal's master end cannot tell.
func (p *process) hasUnreadInput() bool {
	raw, err := p.stdin.SyscallConn()
	if err != nil || p.terminal {
		return false
	}
	unread := 0 // and so it stays if the pipe is closed
	_ = raw.Control(func(fd uintptr) { unread, _ = unix.IoctlGetInt(int(fd), unix.TIOCINQ) })
	return unread > 0
}

// withTerm sets the TERM that containerd gives an exec on a terminal, in place of any that the container has.
func withTerm(env []string) []string {
	isTerm := func(variable string) bool { return strings.HasPrefix(variable, "TERM=") }
	return append(slices.DeleteFunc(slices.Clone(env), isTerm), "TERM=xterm")
}
