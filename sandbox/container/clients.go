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
	// stallLimit is how long a client that reads nothing may hold up the container.
	stallLimit = 9 * time.Second
	// queueLength is how many reads of output wait for one client before the container does.
	queueLength = 32
	// progressStep keeps writes small, so that a slow client does not look stalled.
	progressStep = 32 << 10
)

// clients are those attached to one container.
type clients struct {
	mu    sync.Mutex
	list  []*client // replaced on each change, so a broadcast can keep the one that it took
	first chan stream.Size
}

type client struct {
	stdio   stream.Stdio
	queue   chan chunk
	left    chan struct{}
	dropped chan struct{}
	drop    func()
	// writingSince is when the current Write began, or nil between two.
	writingSince atomic.Pointer[time.Time]
}

type chunk struct {
	channel int
	data    []byte
}

func newClients() *clients { return &clients{first: make(chan stream.Size, 1)} }

func (cs *clients) add(stdio stream.Stdio) *client {
	c := &client{stdio: stdio, queue: make(chan chunk, queueLength), left: make(chan struct{}), dropped: make(chan struct{})}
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
	close(c.left)
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.list = slices.DeleteFunc(slices.Clone(cs.list), func(other *client) bool { return other == c })
}

// awaitFirst returns the first client's terminal size, or nothing once moot is closed.
func (cs *clients) awaitFirst(ctx context.Context, moot <-chan struct{}) (size stream.Size, err error) {
	select {
	case size = <-cs.first:
	case <-moot:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	return size, err
}

func (cs *clients) broadcast(channel int, data []byte) {
	cs.mu.Lock()
	list := cs.list
	cs.mu.Unlock()
	if len(list) > 0 {
		data = bytes.Clone(data)
	}
	for _, c := range list {
		c.enqueue(chunk{channel, data})
	}
}

// enqueue waits for room, and drops a client that has stalled. Each client's
// clock starts when its own Write does, so several stalls overlap and do not add up.
func (c *client) enqueue(next chunk) {
	for {
		select {
		case c.queue <- next:
			return
		default:
		}
		patience := stallLimit
		if since := c.writingSince.Load(); since != nil {
			patience -= time.Since(*since)
		}
		if patience <= 0 {
			c.drop()
			return
		}
		select {
		case c.queue <- next:
			return
		case <-c.left:
			return
		case <-time.After(patience):
		}
	}
}

// send writes the queue to the client until it is empty and over is closed.
func (c *client) send(over <-chan struct{}) error {
	for {
		select {
		case next := <-c.queue:
			if err := c.write(next); err != nil {
				return err
			}
		case <-over:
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
	case <-c.dropped: // what is queued may follow a gap
		<-c.left
		return context.Canceled
	default:
	}
	defer c.writingSince.Store(nil)
	for piece := range slices.Chunk(next.data, progressStep) {
		c.writingSince.Store(new(time.Now()))
		if _, err := sink(c.stdio, next.channel).Write(piece); err != nil {
			return err
		}
	}
	return nil
}
