package stream

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync/atomic"
	"time"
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
	silent   atomic.Bool  // the wire is broken or closed, so there are no more frames to observe

	// nudgeFrame is a frame that the client takes without answering. An answer
	// would wait behind the client's own blocked write, and stop its reading too.
	nudgeFrame []byte
	lastNudge  time.Time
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
		s.silent.Store(true)
		s.Observer.Ended(cause)
	}()
	defer s.containPanic()
	s.spawn(func() {
		<-s.ctx.Done()
		s.wire.expireIn(closeGrace)
	})
	serve()
}

// spawn starts a goroutine of the session. Never use a bare go statement: a panic
// would end the process, and with it every container.
func (s *session) spawn(f func()) {
	go func() {
		defer s.containPanic()
		f()
	}()
}

func (s *session) containPanic() {
	if value := recover(); value != nil {
		slog.Error("panic in a streaming session", "kind", s.kind, "id", s.target, "panic", value, "stack", string(debug.Stack()))
		s.end(fmt.Errorf("internal error: %v", value))
	}
}

// startReader runs the transport's read loop, whose end is the session's end.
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
	timer := time.AfterFunc(limit, func() {
		s.end(fmt.Errorf("the client was still connected %v after the end", limit))
	})
	defer timer.Stop()
	sendLast()
	<-s.ctx.Done()
}

// nudge is called by the reader while it cannot read. A dead client's FIN is then
// stuck behind its unread data, but a write draws a reset and the next one fails.
// On WebSocket the frame is a pong, which stands in for those owed to unread pings.
func (s *session) nudge() {
	if time.Since(s.lastNudge) >= nudgeInterval {
		s.lastNudge = time.Now()
		if s.wire.postIfIdle(s.nudgeFrame) {
			s.observeNudge()
		}
	}
}
