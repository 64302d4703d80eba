package container

import (
	"context"
	"slices"
	"time"
)

const (
	// maxWriteSize keeps each write short, so that a slow client does not look stalled.
	maxWriteSize = 32 << 10

	// Nothing marks the end of a container's reply to a client's last input. It is taken to be over
	// after replySilence without output or, if the container never falls silent, after replyTimeout.
	replySilence = time.Second
	replyTimeout = 3 * time.Second
	// maxWriteCost is the most that one chunk's write takes from replyTimeout, so a reader that pauses loses nothing.
	maxWriteCost = 20 * time.Millisecond
)

// send writes the queued output to the client, until the container has exited or the client detaches.
func (c *client) send(exited <-chan struct{}, hasUnreadInput func() bool) error {
	for {
		select {
		case next := <-c.queue:
			if err := c.write(next); err != nil {
				return err
			}
		case timeout := <-c.inputEnded:
			return c.sendReply(timeout, exited, hasUnreadInput)
		case <-exited:
			return c.flush()
		case <-c.removed:
			return context.Canceled
		}
	}
}

// sendReply goes on after the client's input has ended. containerd detaches at once, and so loses the reply.
func (c *client) sendReply(timeout time.Duration, exited <-chan struct{}, hasUnreadInput func() bool) error {
	for timeout > 0 {
		began, unread := time.Now(), hasUnreadInput()
		select {
		case next := <-c.queue:
			waited := time.Since(began)
			if err := c.write(next); err != nil {
				return err
			}
			timeout -= min(time.Since(began), waited+maxWriteCost)
		case <-time.After(min(timeout, replySilence)):
			// Silence counts only if the container had read all its input when it began.
			if !unread {
				return c.flush()
			}
			timeout -= replySilence
		case <-exited:
			return c.flush()
		}
	}
	return c.flush()
}

// flush writes what is queued by now.
func (c *client) flush() error {
	for range len(c.queue) {
		if err := c.write(<-c.queue); err != nil {
			return err
		}
	}
	return nil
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
