package container

import (
	"cmp"
	"context"
	"fmt"

	"crib/internal/cause"
	"crib/internal/guard"
	"crib/sandbox/api"
	"crib/stream"
)

// CheckAttach returns an error if an attach with these streams cannot work.
func (c *Container) CheckAttach(request api.Attach) error {
	if request.BeforeStart && c.Status().Phase == api.Created {
		return nil
	}
	main, err := c.running()
	if err != nil {
		return err
	}
	return main.checkStreams(request.Streams.Stdin, request.Streams.TTY)
}

func (m *mainProcess) checkStreams(stdin, tty bool) error {
	switch {
	case stdin && !m.request.Stdin:
		return cause.Invalid.Errorf(`container %s has no stdin: it was created without "stdin": true`, m.request.ID)
	case tty && !m.terminal:
		return cause.Invalid.Errorf(`container %s has no terminal: it was created without "tty": true`, m.request.ID)
	}
	return nil
}

// Attach gives a client the container's output from now until its exit, and
// gives the container the client's input.
func (c *Container) Attach(ctx context.Context, stdio stream.Stdio) error {
	client := c.clients.add(stdio)
	defer c.clients.remove(client)
	select {
	case <-c.started:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	m := c.main
	if m == nil {
		return fmt.Errorf("container %s did not start: %s", c.ID, cmp.Or(c.Status().StartError, "it was killed first"))
	}
	if err := m.checkStreams(stdio.Stdin != nil, stdio.TTY); err != nil {
		return err
	}
	if stdio.TTY {
		m.resize(stdio.Size)
		guard.Go(func() { m.followResizes(stdio.Resize, client.removed) })
	}
	// session ends when the container exits or the client detaches. The queued output is still sent after that.
	session, endSession := context.WithCancel(context.WithoutCancel(ctx))
	defer endSession()
	if stdio.Stdin != nil {
		guard.Go(func() { m.attachInput(ctx, stdio, endSession) })
	}
	guard.Go(func() {
		select {
		case <-c.exited:
			endSession()
		case <-session.Done():
		}
	})

	// A write to the client may block for ever, so it has a goroutine of its own.
	sent := guard.Start(func() error { return client.send(session.Done()) })
	select {
	case err := <-sent:
		return err
	case <-client.dropped:
		return fmt.Errorf("dropped from container %s: this client read nothing for %v while more output waited",
			c.ID, stallTimeout)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// attachInput copies one client's input to the container. What happens when that
// input ends depends on the container:
//
//	stdin_once  the container's stdin ends too, even if the client just hung up; output goes on
//	a terminal  the client detaches: crictl and kubectl end their input on Ctrl-P Ctrl-Q
//	otherwise   stdin stays open for the next client; output goes on
func (m *mainProcess) attachInput(ctx context.Context, stdio stream.Stdio, detach func()) {
	if m.request.StdinOnce {
		// Send one EOF: when the copy returns, or earlier if the client goes while the copy is blocked on a full pipe.
		stop := context.AfterFunc(ctx, guard.Func(m.sendEOF))
		defer func() {
			if stop() {
				m.sendEOF()
			}
		}()
	}
	err := m.copyInput(stdio.Stdin)
	if err == nil && stdio.TTY && !m.request.StdinOnce {
		detach()
	}
}
