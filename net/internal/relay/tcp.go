// Package relay carries traffic between sockets of different networks. Read tcp.go first.
package relay

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"crib/internal/guard"
)

const (
	// An idle connection holds only a small buffer each way. A read that fills it starts a
	// burst, which borrows a pipe or a large buffer, and gives that back after burstTime.
	idleBufferSize = 4 << 10
	burstTime      = 100 * time.Millisecond
)

type burstBuffer [256 << 10]byte

var (
	burstBuffers = sync.Pool{New: func() any { return new(burstBuffer) }}
	// A burst lasts for as long as its receiver stalls, so the buffers need a limit.
	burstBufferQuota = NewQuota(128)
)

// Stream is one side of a relayed TCP connection.
type Stream interface {
	io.ReadWriteCloser
	CloseWrite() error
	SetLinger(seconds int) error
	SetReadDeadline(time.Time) error
}

// Join copies both ways until both have ended, then closes a and b. An end of
// input is passed on as a half-close and a failure as a reset, so that a
// broken transfer never looks complete.
func Join(a, b Stream) {
	oneWay := func(to, from Stream) {
		if err := copyAll(to, from); !errors.Is(err, io.EOF) {
			Reset(to)
			Reset(from)
			return
		}
		_ = to.CloseWrite() // if the connection is broken, the opposite copy gets the error
	}
	var copies sync.WaitGroup
	copies.Go(guard.Func(func() { oneWay(a, b) }))
	oneWay(b, a)
	copies.Wait()
	a.Close()
	b.Close()
}

// Reset closes s with a TCP reset, so that its peer sees an error and not EOF.
func Reset(s Stream) {
	_ = s.SetLinger(0) // fails only if s is closed already
	s.Close()
}

// copyAll returns io.EOF at the end of from. io.Copy would not do: between two
// sockets it holds a pipe of 1 MiB, out of the user's quota, even while it waits.
func copyAll(to, from Stream) error {
	buffer := make([]byte, idleBufferSize)
	for {
		n, err := copyOnce(to, from, buffer)
		if err == nil && n == len(buffer) {
			err = copyBurst(to, from)
		}
		if err != nil {
			return err
		}
	}
}

func copyOnce(to, from Stream, buffer []byte) (int, error) {
	n, err := from.Read(buffer)
	if n == 0 {
		return 0, err
	}
	if _, err := to.Write(buffer[:n]); err != nil {
		return 0, err
	}
	return n, err
}

// copyBurst copies for burstTime, in the fastest way that is free. If none is, it copies nothing.
func copyBurst(to, from Stream) error {
	deadline := time.Now().Add(burstTime)
	if err := from.SetReadDeadline(deadline); err != nil {
		return err
	}
	err := copyUntilError(to, from)
	if err != nil && !isDeadline(err) {
		return err
	}
	return from.SetReadDeadline(time.Time{})
}

func copyUntilError(to, from Stream) error {
	toSocket, _ := to.(*net.TCPConn)
	fromSocket, _ := from.(*net.TCPConn)
	if toSocket != nil && fromSocket != nil {
		if p := openPipe(); p != nil {
			defer p.close()
			return p.splice(toSocket, fromSocket)
		}
	}
	if !burstBufferQuota.Take(1) {
		return nil
	}
	defer burstBufferQuota.Return(1)
	buffer := burstBuffers.Get().(*burstBuffer)
	defer burstBuffers.Put(buffer)
	for {
		if _, err := copyOnce(to, from, buffer[:]); err != nil {
			return err
		}
	}
}

// isDeadline tells a read deadline, of Go's or of gVisor's, from a connection that has timed out.
func isDeadline(err error) bool {
	if _, fromKernel := errors.AsType[*os.SyscallError](err); fromKernel {
		return false
	}
	return os.IsTimeout(err)
}
