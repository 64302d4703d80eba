package container

import (
	"context"
	"fmt"

	"crib/internal/cause"
	"crib/internal/guard"
	"crib/sandbox/api"
	"crib/stream"
)

// CheckAttach says why an attach with these streams cannot work.
func (c *Container) CheckAttach(request api.Attach) error {
	if request.BeforeStart && c.Status().Phase == api.Created {
		return nil
	}
	main, err := c.running()
	if err != nil {
		return err
	}
	return main.accepts(request.Streams.Stdin, request.Streams.TTY)
}

func (m *mainProcess) accepts(stdin, tty bool) error {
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
		return fmt.Errorf("container %s did not start: %s", c.ID, c.Status().StartError)
	}
	if err := m.accepts(stdio.Stdin != nil, stdio.TTY); err != nil {
		return err
	}
	if stdio.TTY {
		m.resize(stdio.Size)
		guard.Go(func() { m.followResizes(stdio.Resize, client.left) })
	}
	over, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	if stdio.Stdin != nil {
		guard.Go(func() { m.takeInput(ctx, stdio, end) })
	}
	go func() {
		select {
		case <-c.exited:
			end()
		case <-over.Done():
		}
	}()

	select {
	case err := <-guard.Start(func() error { return client.send(over.Done()) }):
		return err
	case <-client.dropped:
		return fmt.Errorf("dropped from container %s: this client read nothing for %v while more output waited", c.ID, stallLimit)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// takeInput feeds one client's input to the container. What its end means
// depends on the container:
//
//	stdin_once  the container's stdin ends too, also on a hang-up; output goes on
//	a terminal  the client detaches, which is how crictl and kubectl send Ctrl-P Ctrl-Q
//	otherwise   stdin stays open for the next client; output goes on
func (m *mainProcess) takeInput(ctx context.Context, stdio stream.Stdio, detach func()) {
	if m.request.StdinOnce {
		// The feed may be stuck on a full pipe when the client goes.
		stop := context.AfterFunc(ctx, m.endInput)
		defer func() {
			if stop() {
				m.endInput()
			}
		}()
	}
	if m.feed(stdio.Stdin) == nil && stdio.TTY && !m.request.StdinOnce {
		detach()
	}
}
