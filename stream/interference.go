package stream

import (
	"fmt"
	"io"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/time/rate"
)

// Interference is the faults to inject into one session. The zero value does nothing.
type Interference struct {
	// Refuse, if set, is the reason that the upgrade is refused with.
	Refuse string
	// BytesPerSecond slows each direction.
	BytesPerSecond int64
	// CutAfter breaks the connection once that many bytes have passed, in both directions together.
	CutAfter int64
}

// errCut looks to the session like any lost client.
var errCut = fmt.Errorf("%w: the connection was cut on purpose", errClientGone)

// faultyConn sits between a wire and its socket, and throttles or cuts it.
type faultyConn struct {
	session  *session
	in       io.Reader
	out      io.Writer
	up, down *rate.Limiter
	left     atomic.Int64 // bytes until the cut

	mu     sync.Mutex
	queued int64 // bytes of frames that the observer has seen, and that are not yet written
}

// wrap returns in and out themselves if there is nothing to do to them.
func (i Interference) wrap(s *session, in io.Reader, out io.Writer) (io.Reader, io.Writer) {
	if i.BytesPerSecond <= 0 && i.CutAfter <= 0 {
		return in, out
	}
	l := &faultyConn{session: s, in: in, out: out, up: i.limiter(), down: i.limiter()}
	l.left.Store(math.MaxInt64)
	if i.CutAfter > 0 {
		l.left.Store(i.CutAfter)
	}
	s.faulty = l
	return l, l
}

// limiter lets a twentieth of a second's bytes through at a time.
func (i Interference) limiter() *rate.Limiter {
	if i.BytesPerSecond <= 0 {
		return rate.NewLimiter(rate.Inf, maxPayload)
	}
	return rate.NewLimiter(rate.Limit(i.BytesPerSecond), int(min(i.BytesPerSecond/20+1, maxPayload)))
}

func (l *faultyConn) Read(p []byte) (int, error) {
	if l.left.Load() <= 0 {
		return 0, l.cut()
	}
	n, err := l.in.Read(p[:min(len(p), l.up.Burst())])
	return l.admit(l.up, n), err
}

func (l *faultyConn) Write(p []byte) (written int, err error) {
	for piece := range slices.Chunk(p, l.down.Burst()) {
		n, err := l.out.Write(piece[:l.admit(l.down, len(piece))])
		written += n
		if l.left.Load() <= 0 {
			err = l.cut()
		}
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

// admit waits until the rate allows n bytes, and returns how many of them come before the cut.
func (l *faultyConn) admit(limiter *rate.Limiter, n int) int {
	_ = limiter.WaitN(l.session.ctx, n) // a session that is over need not wait
	l.mu.Lock()
	defer l.mu.Unlock()
	if limiter == l.down {
		l.queued = max(0, l.queued-int64(n))
	}
	before := l.left.Add(-int64(n)) + int64(n)
	return int(max(0, min(before, int64(n))))
}

// willLose returns how much of a frame's data lies past the cut. It leaves out WebSocket's few bytes of framing.
func (l *faultyConn) willLose(f Frame) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queued += int64(len(f.Header) + f.Size)
	return int(max(0, min(l.queued-l.left.Load(), int64(f.Size))))
}

func (l *faultyConn) cut() error {
	l.session.wireDown.Store(true)
	return errCut
}
