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
	// maxWriteSize keeps each write short, so that a slow client does not look stalled.
	maxWriteSize = 32 << 10
)

// clients are the clients that are attached to one container.
type clients struct {
	mu    sync.Mutex
	list  []*client        // copied on each change, so that broadcast can use it without the lock
	first chan stream.Size // receives the first client's terminal size
}

type client struct {
	stdio   stream.Stdio
	queue   chan chunk
	removed chan struct{} // closed when Attach returns
	dropped chan struct{} // closed by drop, when the client has stalled
	drop    func()
	// writingSince is when the current Write began, or nil if none is in progress.
	writingSince atomic.Pointer[time.Time]
}

// chunk is one read of the container's output.
type chunk struct {
	output int // stdout or stderr
	data   []byte
}

func newClients() *clients { return &clients{first: make(chan stream.Size, 1)} }

func (cs *clients) add(stdio stream.Stdio) *client {
	c := &client{
		stdio: stdio, queue: make(chan chunk, queueLength),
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

// send writes the queued output to the client. Once done is closed, it writes what is queued by then and returns.
func (c *client) send(done <-chan struct{}) error {
	for {
		select {
		case next := <-c.queue:
			if err := c.write(next); err != nil {
				return err
			}
		case <-done:
			for range len(c.queue) {
				if err := c.write(<-c.queue); err != nil {
					return err
				}
			}
			return nil
		}
	}
}

func (c *client) write(next chunk) error {
	select {
	case <-c.dropped: // some output was lost, so write nothing that may come after the gap
		<-c.removed // lets Attach return its own error, which says why
		return context.Canceled
	default:
	}
	defer c.writingSince.Store(nil)
	for piece := range slices.Chunk(next.data, maxWriteSize) {
		c.writingSince.Store(new(time.Now()))
		if _, err := clientWriter(c.stdio, next.output).Write(piece); err != nil {
			return err
		}
	}
	return nil
}
