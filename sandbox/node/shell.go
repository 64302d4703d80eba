package node

import (
	"context"
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"

	"crib/sandbox/api"
	"crib/sandbox/process/proctable"
	"crib/sandbox/process/reaper"
)

// shell runs a command of the user's in the sandbox and its node network. The
// node does this on their behalf because a Go process, with its many threads,
// cannot join a user namespace.
func shell(ctx context.Context, command api.Command, stdio []int, signals <-chan syscall.Signal) (int, error) {
	child, err := startShell(command, stdio)
	if err != nil {
		return 0, fmt.Errorf("run %s in %s: %w", command.Path, command.Dir, err)
	}
	for {
		select {
		case <-child.Done():
			return child.Wait(), nil
		case <-ctx.Done(): // the caller has hung up
			proctable.KillAll(proctable.InSession(child.PID))
			return child.Wait(), nil
		case sig := <-signals:
			_ = syscall.Kill(-child.PID, sig) // the whole group, as a terminal would
		}
	}
}

func startShell(command api.Command, stdio []int) (child *reaper.Child, err error) {
	attr := syscall.ProcAttr{
		Dir: string(command.Dir), Env: command.Environ(), Sys: &syscall.SysProcAttr{Setctty: command.Terminal},
	}
	for _, fd := range stdio {
		defer unix.Close(fd)
		attr.Files = append(attr.Files, uintptr(fd))
	}
	err = inNodeNetwork(func() (err error) {
		child, err = reaper.Start(string(command.Path), command.Argv(), attr)
		return err
	})
	return child, err
}
