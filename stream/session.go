package stream

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"crib/internal/guard"
)

// session is one client's connection, from the upgrade to the close.
type session struct {
	request
	protocol     protocol
	interference Interference
	limits       limits
	wire         *wire

	// The first call of end ends ctx, and gives the cause.
	ctx context.Context
	end context.CancelCauseFunc

	buffered atomic.Int64 // bytes in all the session's inboxes
	wireDown atomic.Bool  // the wire is broken or closed, so there are no more frames to observe
	faulty   *faultyConn  // nil without an Interference

	// probeFrame is what probe sends. It must be a frame that the client does not answer:
	// an answer would wait behind the client's own blocked write, and stop its reading too.
	probeFrame []byte
	lastProbe  time.Time
}

func (s *Server) newSession(req request) *session {
	// An HTTP request's context means nothing once its connection is hijacked.
	ctx, end := context.WithCancelCause(context.Background())
	return &session{request: req, limits: s.limits, ctx: ctx, end: end}
}

// run calls serve, and frees the session when it returns.
func (s *session) run(serve func()) {
	defer func() {
		s.end(errClientGone)
		cause := context.Cause(s.ctx)
		switch {
		case errors.Is(cause, errCut):
			cause = errCut // without what the readers have wrapped it in
		case errors.Is(cause, errClientGone):
			cause = nil
		default:
			slog.Warn("streaming session failed", "kind", s.kind, "id", s.target, "error", cause)
		}
		s.wire.close()
		s.wireDown.Store(true)
		s.Observer.Ended(cause)
	}()
	s.spawn(func() {
		<-s.ctx.Done()
		s.wire.setTimeout(closeGrace)
	})
	s.endOnPanic(serve)
}

// spawn runs f on a new goroutine. A panic there ends this session, and no other.
func (s *session) spawn(f func()) {
	guard.Go(func() { s.endOnPanic(f) })
}

// endOnPanic calls f. If f panics, the session ends with an "internal error" for its client.
func (s *session) endOnPanic(f func()) {
	err := guard.Run(func() error {
		f()
		return nil
	})
	if panicked, ok := errors.AsType[guard.Panic](err); ok {
		s.end(fmt.Errorf("internal error: %s", panicked.Value))
	}
}

// startReader runs the transport's read loop, and ends the session when that returns.
func (s *session) startReader(receive func() error) {
	s.spawn(func() {
		err := receive()
		if errors.Is(err, errClientGone) {
			s.awaitDelivery()
		}
		s.end(err)
	})
}

// awaitDelivery lets the input that came before a hang-up reach the container.
// In the older protocols, hanging up is the only way to end input.
func (s *session) awaitDelivery() {
	deadline := time.Now().Add(closeGrace)
	for s.buffered.Load() > 0 && s.ctx.Err() == nil && time.Now().Before(deadline) {
		time.Sleep(5 * time.Millisecond)
	}
}

// linger sends the session's last frames and waits for the client to hang up.
// It does not even half-close first: a proxy such as the kubelet would answer
// that by closing its own client's socket, with output unsent.
func (s *session) linger(limit time.Duration, sendLast func()) {
	timer := time.AfterFunc(limit, guard.Func(func() {
		s.end(fmt.Errorf("the client was still connected %v after the end", limit))
	}))
	defer timer.Stop()
	sendLast()
	<-s.ctx.Done()
}

// probe checks that the client is still there, while the reader is blocked on a full inbox.
// A dead client's FIN is then stuck behind its unread data. But its kernel answers a
// write with a TCP reset, which makes the next write fail.
// On WebSocket the frame is a pong, which also satisfies a client whose pings are still unread.
func (s *session) probe() {
	if time.Since(s.lastProbe) >= probeInterval {
		s.lastProbe = time.Now()
		if s.wire.enqueueIfEmpty(s.probeFrame) {
			s.observeProbe()
		}
	}
}
