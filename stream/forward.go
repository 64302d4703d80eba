package stream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync/atomic"
	"syscall"
	"time"

	"crib/internal/guard"
)

var errAbandoned = errors.New("the client abandoned the connection")

// forwardTransport carries one forwarded connection.
type forwardTransport interface {
	write(p []byte) error
	// finish tells the client that no more will come, and why, if err is not nil.
	finish(err error)
}

// forward is one connection of a port-forward, on any transport. Nothing that
// happens to it ends the session, except that the pod is gone.
type forward struct {
	session   *session
	port      uint16
	transport forwardTransport

	ctx    context.Context
	cancel context.CancelCauseFunc

	upload     *inbox
	halfClosed atomic.Bool // the client has sent its FIN
}

func newForward(s *session, port uint16, transport forwardTransport) *forward {
	ctx, cancel := context.WithCancelCause(s.ctx)
	return &forward{
		session: s, port: port, transport: transport, ctx: ctx, cancel: cancel,
		upload: newInbox(s, forwardBuffer, s.limits.stallTimeout),
	}
}

// input buffers bytes for the pod. While it blocks, so does every connection of the
// session. It therefore stops this connection if the pod has stopped reading it.
func (f *forward) input(p []byte) error {
	err := f.upload.put(p)
	if !errors.Is(err, errStalled) {
		return err
	}
	f.stop(fmt.Errorf("the pod read nothing for %v while the buffer was full", f.session.limits.stallTimeout))
	return nil
}

// stop ends both directions at once.
func (f *forward) stop(cause error) {
	f.cancel(cause)
	f.upload.abort(cause)
}

func (f *forward) endInput() {
	f.halfClosed.Store(true)
	f.upload.end()
}

// run connects to the pod and returns when both directions have ended.
func (f *forward) run() {
	defer f.stop(errAbandoned)
	pod, err := f.session.Runtime.Dial(f.ctx, f.session.target, f.port)
	if err != nil {
		f.upload.abort(err)
		f.finish(err)
		return
	}
	defer pod.Close()
	limitUnsent(pod)
	stopAfterFunc := context.AfterFunc(f.ctx, guard.Func(func() {
		// Close with a TCP reset (linger 0), so that the pod does not mistake a partial upload
		// for a complete one. The exception is a session that ended with nothing buffered: a
		// client may end a complete upload by hanging up, and a reset would drop its last bytes.
		if f.session.ctx.Err() == nil || f.upload.pending() {
			_ = pod.SetLinger(0)
		}
		_ = pod.Close()
		f.upload.abort(errAbandoned)
	}))
	defer stopAfterFunc()

	ended := make(chan struct{}, 2)
	f.session.spawn(func() {
		defer func() { ended <- struct{}{} }()
		f.copyToPod(pod)
	})
	f.session.spawn(func() {
		defer func() { ended <- struct{}{} }()
		f.finish(f.copyFromPod(pod))
	})
	<-ended
	limit := f.session.limits.halfCloseTimeout
	timer := time.AfterFunc(limit, guard.Func(func() {
		f.stop(fmt.Errorf("the connection was half closed for %v", limit))
	}))
	defer timer.Stop()
	<-ended
}

func (f *forward) copyToPod(pod *net.TCPConn) {
	if _, err := f.upload.WriteTo(pod); err != nil {
		// The pod may have answered before it closed, so the other direction goes on.
		f.upload.abort(err)
		return
	}
	_ = pod.CloseWrite()
}

func (f *forward) copyFromPod(pod *net.TCPConn) error {
	buffer := make([]byte, 8<<10)
	afterHalfClose, limit := 0, f.session.limits.afterHalfClose
	for {
		n, err := pod.Read(buffer)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = f.transport.write(buffer[:n])
		}
		if f.halfClosed.Load() {
			afterHalfClose += n
			if afterHalfClose > limit {
				err = fmt.Errorf("the pod sent over %d bytes after the client's half-close", limit)
			}
		}
		if err != nil {
			f.cancel(err)
			return context.Cause(f.ctx)
		}
		// Grow the buffer only when a read fills it, so that idle connections stay small.
		if n == len(buffer) && n < maxPayload {
			buffer = make([]byte, min(4*n, maxPayload))
		}
	}
}

// finish ends the direction towards the client.
func (f *forward) finish(err error) {
	s := f.session
	if s.ctx.Err() != nil {
		return
	}
	if err == nil || errors.Is(err, syscall.ECONNRESET) || errors.Is(context.Cause(f.ctx), errAbandoned) {
		f.transport.finish(nil)
		return
	}
	err = fmt.Errorf("forward port %d to pod %s: %w", f.port, s.target, err)
	if errors.Is(err, ErrPodGone) {
		// Give the client time to print the message and hang up. Closing at once could lose the message.
		time.AfterFunc(closeGrace, guard.Func(func() { s.end(err) }))
	} else {
		slog.Warn("forwarded connection failed", "error", err)
	}
	f.transport.finish(err)
}
