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

// Exec runs a command in the container and returns its exit code after all its output.
//
// The command gets a session of its own, and a cgroup where there are any. If ctx
// ends first, all of that is killed. After a normal exit, what the command left running lives on.
func (c *Container) Exec(ctx context.Context, command []string, stdio stream.Stdio) (int, error) {
	return c.exec(ctx, ctx, command, stdio)
}

// exec gives up when ctx ends. The command must exit before running ends, but its output may come later.
func (c *Container) exec(ctx, running context.Context, command []string, stdio stream.Stdio) (int, error) {
	main, err := c.running()
	if err != nil {
		return 0, err
	}
	members, err := main.newExec()
	if err != nil {
		return 0, fmt.Errorf("exec in container %s: %w", c.ID, err)
	}
	defer members.release()
	p, err := c.startExec(running, members, command, stdio)
	if err != nil {
		return 0, fmt.Errorf("exec in container %s: %w", c.ID, err)
	}
	guard.Go(func() { main.countExec(p) })
	if stdio.Stdin != nil {
		guard.Go(func() {
			if p.feed(stdio.Stdin) == nil {
				p.endInput()
			}
		})
	}
	if p.terminal {
		guard.Go(func() { p.followResizes(stdio.Resize, p.Done()) })
	} else {
		defer p.stdin.Close() // frees a feed that is stuck on a full pipe
	}
	var outputs errgroup.Group
	running, writeFailed := context.WithCancelCause(running)
	defer writeFailed(nil)
	for channel, file := range p.outputs() {
		outputs.Go(func() error {
			err := deliver(file, p.Done(), writeTo(sink(stdio, channel)))
			if err != nil {
				writeFailed(err)
			}
			return err
		})
	}

	select {
	case <-p.Done():
	case <-main.Done():
		// The sweep at the container's exit may have run just before this process joined.
		members.killAll(p)
	case <-running.Done():
		members.killAll(p)
		return 0, context.Cause(running)
	}
	select {
	case err := <-guard.Start(outputs.Wait):
		return p.Wait(), err
	case <-ctx.Done(): // a write to a lost client may never return
		return 0, context.Cause(ctx)
	}
}

func (c *Container) startExec(ctx context.Context, members execGroup, command []string, stdio stream.Stdio) (p *process, err error) {
	main := c.main
	spec := *main.request.Spec.Process
	spec.Args, spec.Terminal, spec.ConsoleSize = command, stdio.TTY, consoleSize(stdio.Size)
	if stdio.TTY {
		spec.Env = withTerm(spec.Env)
	}
	err = main.WithPidfd(func(pidfd int) (err error) {
		p, err = c.runtime.run(ctx, launch{
			role: initproc.ExecName, config: c.runtime.initConfig(&spec, main.seccomp),
			cgroup: members.cgroup, oomScore: spec.OOMScoreAdj,
			streams: stream.Streams{Stdin: stdio.Stdin != nil, Stdout: stdio.Stdout != nil, Stderr: stdio.Stderr != nil, TTY: stdio.TTY},
			join:    func() error { return os.NewSyscallError("setns", unix.Setns(pidfd, unix.CLONE_NEWPID)) },
			extra:   []uintptr{uintptr(pidfd)},
		})
		return err
	})
	if err != nil && (main.Exited() || errors.Is(err, os.ErrProcessDone) || errors.Is(err, unix.ESRCH)) {
		return nil, cause.WrongState.Errorf("the container has exited")
	}
	return p, err
}
