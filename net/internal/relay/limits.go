package relay

import (
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sys/unix"
	"golang.org/x/time/rate"
)

const (
	maxSockets = 32768
	retryDelay = 100 * time.Millisecond
)

// ErrTooMany means that a Quota is used up.
var ErrTooMany = errors.New("too many connections are open")

// Quota counts what is in use. It never waits: a caller that gets nothing refuses its own client.
type Quota struct{ free *semaphore.Weighted }

func NewQuota(size int64) Quota   { return Quota{semaphore.NewWeighted(size)} }
func (q Quota) Take(n int64) bool { return q.free.TryAcquire(n) }
func (q Quota) Return(n int64)    { q.free.Release(n) }

// Sockets is the quota of all relays together. It leaves a quarter of the process's
// descriptors, so that no amount of traffic keeps the node from running containers.
var Sockets = sync.OnceValue(func() Quota {
	var files unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &files) // fails only for an unknown resource
	return NewQuota(int64(min(files.Cur/4*3, maxSockets)))
})

var warnings = rate.Sometimes{Interval: 10 * time.Second}

// Warn logs trouble that traffic can cause at any rate, seldom enough that it cannot fill the disk.
func Warn(message string, args ...any) {
	warnings.Do(func() { slog.Warn(message, args...) })
}

// BackOff pauses a loop after an error that may pass, such as running out of descriptors.
func BackOff(at net.Addr, err error) {
	Warn("a listener failed to receive, and will try again", "address", at, "error", err)
	time.Sleep(retryDelay)
}

// Accept returns the next connection. It fails only once listener is closed.
func Accept(listener net.Listener) (net.Conn, error) {
	for {
		conn, err := listener.Accept()
		if err == nil || errors.Is(err, net.ErrClosed) {
			return conn, err
		}
		BackOff(listener.Addr(), err)
	}
}
