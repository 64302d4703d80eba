package container

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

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

// Attach gives a client the container's output from now until it exits or the client
// detaches, and gives the container the client's input.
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
	if stdio.Stdin != nil {
		guard.Go(func() { c.attachInput(ctx, client) })
	}

	// A write to the client may block for ever, so it has a goroutine of its own.
	sent := guard.Start(func() error { return client.send(c.exited, m.hasUnreadInput) })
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

// attachInput copies one client's input to the container. With stdin_once, the container's stdin ends with
// that input, even if the client just hung up. Otherwise it stays open for the next client, and this one
// detaches. That is also how Ctrl-P Ctrl-Q works: crictl and kubectl end their input on those keys.
func (c *Container) attachInput(ctx context.Context, client *client) {
	m := c.main
	if m.request.StdinOnce {
		// Send one EOF: when the copy returns, or earlier if the client goes while the copy is blocked on a full pipe.
		stop := context.AfterFunc(ctx, guard.Func(m.sendEOF))
		defer func() {
			if stop() {
				m.sendEOF()
			}
		}()
	}
	input := &sharedInput{stdin: inputWriter{process: m.process}, turn: c.clients.inputTurn, gone: client.removed}
	_, err := io.Copy(input, client.stdio.Stdin)
	if err == nil && !m.request.StdinOnce {
		client.inputEnded <- replyTimeout - time.Since(input.lastWrite)
	}
}

// sharedInput is the container's stdin, as one of its clients writes to it. A write to a full pipe cannot be
// called off, so the clients take turns: however many come and go, only one write is ever left blocked.
type sharedInput struct {
	stdin     inputWriter
	turn      chan struct{}
	gone      <-chan struct{}
	lastWrite time.Time
}

func (s *sharedInput) Write(data []byte) (int, error) {
	select {
	case s.turn <- struct{}{}:
	case <-s.gone:
		return 0, context.Canceled
	}
	defer func() { <-s.turn }()
	// This fails if the container has closed its stdin. The client's input must still be read, to find its end.
	_, _ = s.stdin.Write(data)
	s.lastWrite = time.Now()
	return len(data), nil
}
