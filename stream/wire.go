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

	postMu sync.Mutex
	posted []byte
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

// send writes whatever is posted and then parts, in one system call. It blocks
// while the client is not reading.
func (w *wire) send(parts ...[]byte) error {
	w.sendMu.Lock()
	defer w.sendMu.Unlock()
	w.postMu.Lock()
	buffers := append(net.Buffers{w.posted}, parts...)
	w.posted = nil
	w.postMu.Unlock()

	if w.sendErr == nil {
		if _, err := buffers.WriteTo(w.out); err != nil {
			w.sendErr = fmt.Errorf("%w: %w", errClientGone, err)
			w.session.silent.Store(true)
			w.session.end(w.sendErr)
		}
	}
	return w.sendErr
}

// post queues a small frame ahead of the next send, and never blocks.
func (w *wire) post(parts ...[]byte) {
	w.postMu.Lock()
	defer w.postMu.Unlock()
	if len(w.posted) >= maxPosted {
		w.session.end(fmt.Errorf("the client has left %d bytes of replies unread", len(w.posted)))
		return
	}
	if len(w.posted) == 0 {
		w.session.spawn(func() { _ = w.send() })
	}
	for _, part := range parts {
		w.posted = append(w.posted, part...)
	}
}

// postIfIdle posts a frame that says nothing new while another one waits.
func (w *wire) postIfIdle(frame []byte) (posted bool) {
	w.postMu.Lock()
	idle := len(w.posted) == 0
	w.postMu.Unlock()
	if idle {
		w.post(frame)
	}
	return idle
}

// expireIn bounds all that is left of the session, blocked reads and writes included.
func (w *wire) expireIn(d time.Duration) {
	_ = w.conn.SetDeadline(time.Now().Add(d))
}

// close gives a client that is still there a moment to read why the session
// ended, before unread input turns the close into a reset.
func (w *wire) close() {
	defer w.conn.Close()
	w.expireIn(closeGrace)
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
	tune(conn, func(fd int) { _ = unix.SetsockoptInt(fd, level, option, value) })
}

// tune lends f the socket's descriptor. It is only for speed, so a socket that refuses is no worse off.
func tune(conn net.Conn, f func(fd int)) {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return
	}
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { f(int(fd)) })
	}
}
