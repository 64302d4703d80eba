package container

import (
	"context"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"crib/internal/cause"
	"crib/internal/guard"
	"crib/sandbox/initproc"
	"crib/stream"
)

// Exec runs a command in the container, and returns its exit code once all its output is written.
//
// The command gets its own session (see setsid(2)), and its own cgroup if the container has one. If ctx ends
// first, every process in there is killed. After a normal exit, the command's background children live on.
func (c *Container) Exec(ctx context.Context, command []string, stdio stream.Stdio) (int, error) {
	return c.exec(ctx, ctx, command, stdio)
}

// exec is Exec with two contexts. runCtx, which is ctx or derives from it, limits how long the
// command may run. Only ctx limits the wait for its output after that.
func (c *Container) exec(ctx, runCtx context.Context, command []string, stdio stream.Stdio) (int, error) {
	main, err := c.running()
	if err != nil {
		return 0, err
	}
	processes, err := main.newExec()
	if err != nil {
		return 0, fmt.Errorf("exec in container %s: %w", c.ID, err)
	}
	defer processes.release()
	p, err := c.startExec(runCtx, processes, command, stdio)
	if err != nil {
		return 0, fmt.Errorf("exec in container %s: %w", c.ID, err)
	}
	guard.Go(func() { main.addExecCPU(p) })
	if stdio.Stdin != nil {
		guard.Go(func() {
			if err := p.copyInput(stdio.Stdin); err == nil {
				p.sendEOF()
			}
		})
	}
	if p.terminal {
		guard.Go(func() { p.followResizes(stdio.Resize, p.Done()) })
	} else {
		defer p.stdin.Close() // unblocks copyInput, if that is waiting on a full pipe
	}
	var outputs errgroup.Group
	runCtx, cancel := context.WithCancelCause(runCtx)
	defer cancel(nil)
	for output, file := range p.outputs() {
		outputs.Go(guard.ErrFunc(func() error {
			err := copyOutput(file, p.Done(), writeTo(clientWriter(stdio, output)))
			if err != nil {
				cancel(err) // the output has nowhere to go, so kill the command
			}
			return err
		}))
	}

	select {
	case <-p.Done():
	case <-main.Done():
		// supervise kills the container's processes too, but may have done so just before this one joined.
		processes.killAll(p)
	case <-runCtx.Done():
		processes.killAll(p)
		return 0, context.Cause(runCtx)
	}
	copied := guard.Start(outputs.Wait)
	select {
	case err := <-copied:
		return p.Wait(), err
	case <-ctx.Done(): // a write to a lost client may never return
		return 0, context.Cause(ctx)
	}
}

// startExec starts the command with the user, environment and privileges of the main process.
// The main process's pidfd leads to the namespaces: the node joins the PID namespace for init, which joins the others.
func (c *Container) startExec(
	ctx context.Context, processes execGroup, command []string, stdio stream.Stdio,
) (p *process, err error) {
	main := c.main
	spec := *main.request.Spec.Process
	spec.Args, spec.Terminal, spec.ConsoleSize = command, stdio.TTY, consoleSize(stdio.Size)
	if stdio.TTY {
		spec.Env = withTerm(spec.Env)
	}
	err = main.WithPidfd(func(pidfd int) (err error) {
		p, err = c.runtime.startProcess(ctx, initOptions{
			role: initproc.ExecName, config: c.runtime.initConfig(&spec, main.request.Spec.Linux, main.seccomp),
			cgroup: processes.cgroup, oomScore: spec.OOMScoreAdj,
			streams: stream.Streams{
				Stdin: stdio.Stdin != nil, Stdout: stdio.Stdout != nil, Stderr: stdio.Stderr != nil, TTY: stdio.TTY,
			},
			join:     func() error { return os.NewSyscallError("setns", unix.Setns(pidfd, unix.CLONE_NEWPID)) },
			extraFDs: []uintptr{uintptr(pidfd)},
		})
		return err
	})
	if err != nil && (main.Exited() || errors.Is(err, os.ErrProcessDone) || errors.Is(err, unix.ESRCH)) {
		return nil, cause.WrongState.Errorf("the container has exited")
	}
	return p, err
}
