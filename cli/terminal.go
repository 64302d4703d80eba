package cli

import (
	"io"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/term"
	"k8s.io/client-go/tools/remotecommand"
)

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// beforeRaw is the state of the user's terminal before makeRaw. It is
// here for the watchdog, which skips deferred calls.
var beforeRaw atomic.Pointer[term.State]

// makeRaw puts the user's terminal in raw mode, so that every key, Ctrl-C too, reaches the remote program.
func makeRaw() (restore func(), err error) {
	state, err := term.MakeRaw(int(os.Stdin.Fd()))
	if err != nil {
		return nil, err
	}
	beforeRaw.Store(state)
	return restoreTerminal, nil
}

func restoreTerminal() {
	if state := beforeRaw.Swap(nil); state != nil {
		_ = term.Restore(int(os.Stdin.Fd()), state)
	}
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

// relayTerminal replaces each terminal in stdio with a new pseudo-terminal, and copies between that and the user's.
// The command runs in a session of its own, and a terminal can be the controlling terminal of only one session.
// finish waits for the last output, and restores the user's terminal.
func relayTerminal(stdio *[3]*os.File) (finish func(), err error) {
	master, terminal, err := pty.Open()
	if err != nil {
		return nil, err
	}
	if err := pty.InheritSize(os.Stdin, master); err != nil {
		return nil, err
	}
	restore, err := makeRaw()
	if err != nil {
		return nil, err
	}
	for i, file := range stdio {
		if isTerminal(file) {
			stdio[i] = terminal
		}
	}
	go func() {
		for range watchSize() {
			_ = pty.InheritSize(os.Stdin, master)
		}
	}()
	go func() { _, _ = io.Copy(master, os.Stdin) }()
	drained := make(chan struct{})
	go func() {
		_, _ = io.Copy(os.Stdout, master)
		close(drained)
	}()
	return func() {
		terminal.Close()
		select {
		case <-drained:
		case <-time.After(time.Second): // a background job still has the terminal
		}
		restore()
	}, nil
}
