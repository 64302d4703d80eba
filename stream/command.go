package stream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// channel is one stream of an exec or attach, numbered as on WebSocket.
type channel byte

const (
	stdinChannel channel = iota
	stdoutChannel
	stderrChannel
	errorChannel
	resizeChannel
)

var errCommandEnded = errors.New("the session has ended")

// commandTransport carries an exec or attach.
type commandTransport interface {
	// receive passes the client's input to c until the connection ends. It closes
	// c.opened once the client is ready for output.
	receive(c *command) error
	write(ch channel, p []byte) error
	// finish sends the status, if not empty, and ends every stream.
	finish(status []byte)
}

// command is an exec or attach, on any transport.
type command struct {
	*session
	transport commandTransport

	opened chan struct{}
	stdin  *inbox
	sizes  *sizeDecoder

	outputMu sync.Mutex // no output may follow the status
	finished bool
}

func (s *session) serveCommand(transport commandTransport) {
	c := &command{
		session: s, transport: transport,
		opened: make(chan struct{}), stdin: newInbox(s, minBuffer, 0), sizes: newSizeDecoder(),
	}
	if !s.streams.Stdin {
		c.stdin.end()
	}
	s.startReader(func() error { return transport.receive(c) })

	// The call has its own goroutine so that a failed session can say why at once.
	outcomes := make(chan outcome, 1)
	s.spawn(func() { outcomes <- c.call() })
	var result outcome
	select {
	case result = <-outcomes:
	case <-s.ctx.Done():
	}
	if cause := context.Cause(s.ctx); cause != nil {
		result = outcome{err: cause}
	}

	// Discard further stdin. A reader that is blocked on a full inbox would never see the client hang up.
	c.stdin.abort(errCommandEnded)
	s.linger(s.limits.lingerTimeout, func() {
		c.outputMu.Lock()
		defer c.outputMu.Unlock()
		c.finished = true
		transport.finish(result.encode(s.protocol))
	})
}

// call waits until the client is ready, and then runs the command or attaches.
func (c *command) call() outcome {
	select {
	case <-c.opened:
	case <-time.After(c.limits.openTimeout):
		c.end(fmt.Errorf("the client did not open its streams within %v", c.limits.openTimeout))
	case <-c.ctx.Done():
	}
	stdio := c.stdio()
	if c.ctx.Err() != nil {
		return outcome{err: context.Cause(c.ctx)}
	}
	if c.kind == kindAttach {
		return outcome{err: c.Runtime.Attach(c.ctx, c.target, stdio)}
	}
	code, err := c.Runtime.Exec(c.ctx, c.target, c.command, stdio)
	return outcome{code, err}
}

func (c *command) stdio() Stdio {
	stdio := Stdio{TTY: c.streams.TTY}
	if c.streams.Stdin {
		stdio.Stdin = c.stdin
	}
	if c.streams.Stdout {
		stdio.Stdout = output{c, stdoutChannel}
	}
	if c.streams.Stderr {
		stdio.Stderr = output{c, stderrChannel}
	}
	if c.resizable() {
		// Wait briefly for the first size. A client that has one sends it at once, and one that has none sends nothing.
		select {
		case stdio.Size = <-c.sizes.sizes:
		case <-time.After(c.limits.firstSizeTimeout):
		case <-c.ctx.Done():
		}
		stdio.Resize = c.sizes.sizes
	}
	return stdio
}

func (c *command) resizable() bool { return c.streams.TTY && c.protocol.resize }

// input takes what the client sent on a channel. The protocols give no meaning to
// input on the other channels, and ask that it be dropped.
func (c *command) input(ch channel, p []byte) error {
	switch {
	case ch == stdinChannel:
		return c.stdin.put(p)
	case ch == resizeChannel && c.resizable():
		return c.sizes.put(p)
	}
	return nil
}

// output is stdout or stderr.
type output struct {
	c  *command
	ch channel
}

func (o output) Write(p []byte) (n int, err error) {
	o.c.outputMu.Lock()
	defer o.c.outputMu.Unlock()
	if o.c.finished {
		return 0, errCommandEnded
	}
	for payload := range slices.Chunk(p, maxPayload) {
		if err := o.c.transport.write(o.ch, payload); err != nil {
			return n, err
		}
		n += len(payload)
	}
	return n, nil
}
