package machine

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"

	"crib/internal/guard"
	"crib/internal/thread"
	"crib/lab/clock"
	"crib/sandbox/api"
	"crib/sandbox/process/proctable"
)

// Exit is how a kubelet ended.
type Exit struct {
	Code int    // as a shell gives it
	Text string // such as "exit status 1" or "signal: killed"
}

func killedBy(sig syscall.Signal) Exit { return Exit{128 + int(sig), "signal: " + sig.String()} }

// process is one run of a kubelet. It leads a session, so that a --wrap command and all under it can be killed.
type process struct {
	pid       int
	isWrapped bool        // it began as a shell, which has then started the kubelet
	replace   atomic.Bool // the machine has killed it, and wants another
	done      chan struct{}
	exit      Exit // set before done is closed
}

// startProcess calls prepare and then starts the command, on a thread of their own.
func startProcess(
	command api.Command, stdio []*os.File, c clock.Clock, prepare func() ([]string, error),
) (*process, error) {
	p := &process{isWrapped: isShell(string(command.Path)), done: make(chan struct{})}
	started := make(chan struct{})
	ended := guard.Start(func() error {
		defer close(p.done)
		return thread.Disposable(func() error { return p.run(command, stdio, c, prepare, started) })
	})
	select {
	case <-started:
		return p, nil
	case err := <-ended:
		return p, err // nil if it has started, and exited already
	}
}

// run keeps its thread until the process exits, because the end of that thread would set off Pdeathsig.
func (p *process) run(
	command api.Command, stdio []*os.File, c clock.Clock, prepare func() ([]string, error), started chan<- struct{},
) error {
	env, err := prepare()
	if err != nil {
		return err
	}
	steps, err := clock.ReadSteps()
	if err != nil {
		return err
	}
	attr := &os.ProcAttr{
		Dir:   string(command.Dir),
		Env:   (&exec.Cmd{Env: append(command.Environ(), env...)}).Environ(), // drops all but a variable's last value
		Files: stdio,
		Sys:   &syscall.SysProcAttr{Setsid: true, Setctty: command.Terminal, Pdeathsig: syscall.SIGKILL},
	}
	var child *os.Process
	err = c.Start(attr.Sys, steps.Offset(), func() (_ *os.Process, err error) {
		child, err = os.StartProcess(string(command.Path), command.Argv(), attr)
		return child, err
	})
	if err != nil {
		return fmt.Errorf("start the kubelet in %s: %w", command.Dir, err)
	}
	p.pid = child.Pid
	close(started)
	state, err := child.Wait()
	if err != nil {
		return err
	}
	p.exit = Exit{state.ExitCode(), state.String()}
	if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
		p.exit = killedBy(status.Signal())
	}
	proctable.KillAll(proctable.InSession(p.pid))
	return nil
}

// wait passes on the caller's signals until the process has ended, and reports whether there were any.
// If the caller hangs up, it kills the process.
func (p *process) wait(ctx context.Context, signals <-chan syscall.Signal) (signaled bool) {
	for {
		select {
		case <-p.done:
			return signaled
		case sig := <-signals:
			signaled = true
			p.signal(sig)
		case <-ctx.Done():
			p.signal(syscall.SIGKILL)
			<-p.done
			return true
		}
	}
}

// signal goes to the whole process group, as a terminal's would.
func (p *process) signal(sig syscall.Signal) {
	if !p.exited() { // else its pid may be another's by now
		_ = syscall.Kill(-p.pid, sig)
	}
}

func (p *process) exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

func (p *process) freeze() {
	if !p.exited() {
		proctable.StopAll(proctable.InSession(p.pid))
	}
}

func (p *process) killForReplacement() {
	p.replace.Store(true)
	p.signal(syscall.SIGKILL)
	<-p.done
}
