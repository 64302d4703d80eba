package cli

import (
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/term"
	"k8s.io/client-go/tools/remotecommand"
)

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// makeRaw hands every key, Ctrl-C too, to the terminal at the far end.
func makeRaw() (restore func(), err error) {
	state, err := term.MakeRaw(int(os.Stdin.Fd()))
	if err != nil {
		return nil, err
	}
	return func() { _ = term.Restore(int(os.Stdin.Fd()), state) }, nil
}

// sizes yields the size of the user's terminal: now, and after each change.
type sizes chan os.Signal

func watchSize() sizes {
	changed := make(sizes, 1)
	changed <- syscall.SIGWINCH
	signal.Notify(changed, syscall.SIGWINCH)
	return changed
}

func (s sizes) Next() *remotecommand.TerminalSize {
	<-s
	for _, file := range []*os.File{os.Stdout, os.Stdin} {
		if width, height, err := term.GetSize(int(file.Fd())); err == nil {
			return &remotecommand.TerminalSize{Width: uint16(width), Height: uint16(height)}
		}
	}
	return nil
}
