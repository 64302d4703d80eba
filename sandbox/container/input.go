package container

import (
	"io"
	"slices"
	"strings"
)

// feed copies a client's input to the process. It returns nil when the client
// ends its input, and an error when the client or the process is gone.
func (p *process) feed(input io.Reader) error {
	_, err := io.Copy(&inputWriter{process: p}, input)
	return err
}

// endInput gives the process an end of file. A terminal cannot be half closed, so
// there it types what a person would: Ctrl-D, and twice after an unfinished line.
func (p *process) endInput() {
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
	widened bool
}

func (w *inputWriter) Write(data []byte) (int, error) {
	if len(data) >= busyPipe && !w.widened {
		widen(w.stdin)
		w.widened = true
	}
	if len(data) > 0 {
		last := data[len(data)-1]
		w.midLine.Store(last != '\n' && last != '\r')
	}
	return w.stdin.Write(data)
}

// withTerm adds the TERM that other runtimes give a terminal, unless env has one.
func withTerm(env []string) []string {
	if slices.ContainsFunc(env, func(variable string) bool { return strings.HasPrefix(variable, "TERM=") }) {
		return env
	}
	return append(slices.Clip(env), "TERM=xterm")
}
