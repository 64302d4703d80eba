// Package relay carries traffic between sockets of different networks. Read tcp.go first.
package relay

import (
	"io"
	"sync"

	"crib/internal/guard"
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
	copyOneWay := func(to, from Stream) {
		if _, err := io.Copy(to, from); err != nil {
			Reset(to)
			Reset(from)
			return
		}
		_ = to.CloseWrite() // if the connection is broken, the opposite copy gets the error
	}
	var copies sync.WaitGroup
	copies.Go(guard.Func(func() { copyOneWay(a, b) }))
	copyOneWay(b, a)
	copies.Wait()
	a.Close()
	b.Close()
}

// Reset closes s with a TCP reset, so that its peer sees an error and not EOF.
func Reset(s Stream) {
	_ = s.SetLinger(0) // fails only if s is closed already
	s.Close()
}
