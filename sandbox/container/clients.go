package container

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"crib/stream"
)

const (
	// stallTimeout is how long a client that reads nothing may block the container's output, before it is dropped.
	stallTimeout = 9 * time.Second
	// queueLength is how many chunks of output may wait for one client. After that, the container's output blocks.
	queueLength = 32
)

// clients are the clients that are attached to one container.
type clients struct {
	mu    sync.Mutex
	list  []*client        // copied on each change, so that broadcast can use it without the lock
	first chan stream.Size // receives the first client's terminal size

	inputTurn chan struct{} // full while a client writes to the container's stdin
}

type client struct {
	stdio   stream.Stdio
	queue   chan chunk
	removed chan struct{} // closed when Attach returns
	dropped chan struct{} // closed by drop, when the client has stalled
	drop    func()
	// inputEnded makes the client detach. It carries how long the container may still take to reply.
	inputEnded chan time.Duration
	// writingSince is when the current Write began, or nil if none is in progress.
	writingSince atomic.Pointer[time.Time]
}

// chunk is one read of the container's output.
type chunk struct {
	output int // stdout or stderr
	data   []byte
}

func newClients() *clients {
	return &clients{first: make(chan stream.Size, 1), inputTurn: make(chan struct{}, 1)}
}

func (cs *clients) add(stdio stream.Stdio) *client {
	c := &client{
		stdio: stdio, queue: make(chan chunk, queueLength), inputEnded: make(chan time.Duration, 1),
		removed: make(chan struct{}), dropped: make(chan struct{}),
	}
	c.drop = sync.OnceFunc(func() { close(c.dropped) })
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.list = append(slices.Clip(cs.list), c)
	select {
	case cs.first <- stdio.Size:
	default:
	}
	return c
}

func (cs *clients) remove(c *client) {
	close(c.removed)
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.list = slices.DeleteFunc(slices.Clone(cs.list), func(other *client) bool { return other == c })
}

// waitForFirst waits for a client to attach, and returns its terminal size. The size is zero if stop closes first.
func (cs *clients) waitForFirst(ctx context.Context, stop <-chan struct{}) (size stream.Size, err error) {
	select {
	case size = <-cs.first:
	case <-stop:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	return size, err
}

// broadcast queues a copy of data for every client.
func (cs *clients) broadcast(output int, data []byte) {
	cs.mu.Lock()
	list := cs.list
	cs.mu.Unlock()
	if len(list) > 0 {
		data = bytes.Clone(data)
	}
	for _, c := range list {
		c.enqueue(chunk{output, data})
	}
}

// enqueue waits for room in the queue, and drops a client that has stalled. The timeout counts from the start of
// the client's current Write, so several stalled clients together block the container no longer than one.
func (c *client) enqueue(next chunk) {
	for {
		select {
		case c.queue <- next:
			return
		default:
		}
		timeout := stallTimeout
		if since := c.writingSince.Load(); since != nil {
			timeout -= time.Since(*since)
		}
		if timeout <= 0 {
			c.drop()
			return
		}
		select {
		case c.queue <- next:
			return
		case <-c.removed:
			return
		case <-time.After(timeout):
		}
	}
}
