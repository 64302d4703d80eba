package stream

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const readBufferSize = 128 << 10

// errClientGone is the ordinary end of a session.
var errClientGone = errors.New("the client is gone")

// wire is a session's socket. Every byte comes in through Read and goes out
// through send.
type wire struct {
	session *session
	conn    net.Conn
	in      io.Reader
	out     io.Writer

	sendMu  sync.Mutex // held for as long as a write blocks
	sendErr error      // a frame may be half written, so nothing can follow

	queueMu sync.Mutex
	queued  []byte
}

// newWire takes over a hijacked connection, and what the HTTP server read ahead on it.
func newWire(s *session, conn net.Conn, ahead *bufio.Reader) *wire {
	early, _ := ahead.Peek(ahead.Buffered())
	limitUnsent(conn)
	var socket io.Reader = conn
	if s.kind == kindPortForward {
		socket = newPacer(conn)
	}
	in, out := s.interference.wrap(s, io.MultiReader(bytes.NewReader(early), socket), conn)
	return &wire{session: s, conn: conn, in: in, out: out}
}

func (w *wire) Read(p []byte) (int, error) {
	n, err := w.in.Read(p)
	if err != nil && !errors.Is(err, errCut) {
		err = errClientGone
	}
	return n, err
}

// send writes the queued frames and then parts, in one system call. It blocks
// while the client is not reading.
func (w *wire) send(parts ...[]byte) error {
	w.sendMu.Lock()
	defer w.sendMu.Unlock()
	w.queueMu.Lock()
	buffers := append(net.Buffers{w.queued}, parts...)
	w.queued = nil
	w.queueMu.Unlock()

	if w.sendErr == nil {
		if _, err := buffers.WriteTo(w.out); err != nil {
			w.sendErr = fmt.Errorf("%w: %w", errClientGone, err)
			w.session.wireDown.Store(true)
			w.session.end(w.sendErr)
		}
	}
	return w.sendErr
}

// enqueue queues a small frame ahead of the next send, and never blocks.
func (w *wire) enqueue(parts ...[]byte) {
	w.queueMu.Lock()
	defer w.queueMu.Unlock()
	if len(w.queued) >= maxQueued {
		w.session.end(fmt.Errorf("the client has left %d bytes of replies unread", len(w.queued)))
		return
	}
	if len(w.queued) == 0 {
		w.session.spawn(func() { _ = w.send() })
	}
	for _, part := range parts {
		w.queued = append(w.queued, part...)
	}
}

// enqueueIfEmpty queues frame only if the queue is empty. Any frame that is already queued serves as a probe too.
func (w *wire) enqueueIfEmpty(frame []byte) (queued bool) {
	w.queueMu.Lock()
	empty := len(w.queued) == 0
	w.queueMu.Unlock()
	if empty {
		w.enqueue(frame)
	}
	return empty
}

// setTimeout makes every read and write fail after d, including those that are already blocked.
func (w *wire) setTimeout(d time.Duration) {
	_ = w.conn.SetDeadline(time.Now().Add(d))
}

// close gives a client that is still there a moment to read why the session
// ended, before unread input turns the close into a reset.
func (w *wire) close() {
	defer w.conn.Close()
	w.setTimeout(closeGrace)
	if err := w.send(); err != nil && !errors.Is(err, errCut) { // what came before a cut must arrive
		return
	}
	if tcp, ok := w.conn.(*net.TCPConn); ok && tcp.CloseWrite() == nil {
		_, _ = io.Copy(io.Discard, tcp)
	}
}

// limitUnsent makes a blocked write return as soon as the peer takes a little.
// By default the kernel queues megabytes and wakes the writer when a third has
// gone, so a slow reader looks like a stalled one. Bytes in flight are not
// limited, and so neither is throughput. See TCP_NOTSENT_LOWAT in ip-sysctl.rst.
func limitUnsent(conn net.Conn) { setOption(conn, unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, 64<<10) }

func setOption(conn net.Conn, level, option, value int) {
	withFD(conn, func(fd int) { _ = unix.SetsockoptInt(fd, level, option, value) })
}

// withFD calls f with the socket's descriptor. It ignores errors, because its callers only improve speed.
func withFD(conn net.Conn, f func(fd int)) {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return
	}
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { f(int(fd)) })
	}
}
