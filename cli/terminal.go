package cli

import (
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/term"
	"k8s.io/client-go/tools/remotecommand"
)

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// makeRaw puts the user's terminal in raw mode, so that every key, Ctrl-C too, reaches the remote program.
func makeRaw() (restore func(), err error) {
	state, err := term.MakeRaw(int(os.Stdin.Fd()))
	if err != nil {
		return nil, err
	}
	return func() { _ = term.Restore(int(os.Stdin.Fd()), state) }, nil
}

// sizeQueue is a remotecommand.TerminalSizeQueue. It yields the size of the user's terminal once at the start,
// and again after each SIGWINCH.
type sizeQueue chan os.Signal

func watchSize() sizeQueue {
	changed := make(sizeQueue, 1)
	changed <- syscall.SIGWINCH
	signal.Notify(changed, syscall.SIGWINCH)
	return changed
}

func (s sizeQueue) Next() *remotecommand.TerminalSize {
	<-s
	for _, file := range []*os.File{os.Stdout, os.Stdin} {
		if width, height, err := term.GetSize(int(file.Fd())); err == nil {
			return &remotecommand.TerminalSize{Width: uint16(width), Height: uint16(height)}
		}
	}
	return nil
}
