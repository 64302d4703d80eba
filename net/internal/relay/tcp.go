// Package relay carries traffic between sockets of different networks.
package relay

import (
	"io"
	"sync"
)

// Stream is one side of a relayed TCP connection.
type Stream interface {
	io.ReadWriteCloser
	CloseWrite() error
	SetLinger(seconds int) error
}

// Join copies both ways until both have ended, then closes a and b. An end of
// input is passed on as a half-close and a failure as a reset, so that a
// broken transfer never looks complete.
func Join(a, b Stream) {
	pass := func(to, from Stream) {
		if _, err := io.Copy(to, from); err != nil {
			Reset(to)
			Reset(from)
			return
		}
		_ = to.CloseWrite() // if it has failed, reading from it says so
	}
	var copies sync.WaitGroup
	copies.Go(func() { pass(a, b) })
	pass(b, a)
	copies.Wait()
	a.Close()
	b.Close()
}

// Reset closes s so that its peer sees an error.
func Reset(s Stream) {
	_ = s.SetLinger(0) // fails only if s is closed already
	s.Close()
}
