package stream

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/coder/websocket"
)

// The first byte of an unfragmented frame: the FIN bit and an opcode (RFC 6455, 5.2).
const (
	wsText   = 0x81
	wsBinary = 0x82
	wsClose  = 0x88
	wsPong   = 0x8a
)

// wsProbe is a pong that no ping asked for, which RFC 6455 allows as a heartbeat.
var wsProbe = []byte{wsPong, 0}

// wsConn is the server's side of a WebSocket. The library does the handshake, reads, and
// answers pings and closes. Our messages bypass it and go straight to the wire. If the library
// were blocked in writing one, its next pong would time out and end the session.
type wsConn struct {
	wire    *wire
	library *websocket.Conn
	message io.Reader   // the one being read
	closed  atomic.Bool // a close frame is on its way, and nothing may follow
	// sentClose is the payload of a close that the library has just sent while reading.
	sentClose []byte
}

// acceptWebSocket upgrades the connection and gives s its wire, or else answers with an error.
func acceptWebSocket(s *session, w http.ResponseWriter, r *http.Request, subprotocol string) (*wsConn, error) {
	c := new(wsConn)
	var err error
	c.library, err = websocket.Accept(wsHijacker{w, s, c}, r, &websocket.AcceptOptions{
		Subprotocols: []string{subprotocol},
		// The token is the credential, so a foreign page gains nothing by its Origin,
		// and proxies pass on the Origin of dashboards.
		InsecureSkipVerify: true,
		OnPingReceived: func(_ context.Context, payload []byte) bool {
			s.observeWSControl(true, FramePing, payload)
			return true
		},
		OnPongReceived: func(_ context.Context, payload []byte) { s.observeWSControl(true, FramePong, payload) },
	})
	if err != nil {
		return nil, err
	}
	c.library.SetReadLimit(-1) // no message is ever held whole
	s.wire, s.probeFrame = c.wire, wsProbe
	return c, nil
}

// wsHijacker gives the library a librarySocket in place of the real one, so that all its I/O passes through the wire.
type wsHijacker struct {
	http.ResponseWriter
	session *session
	conn    *wsConn
}

func (h wsHijacker) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(h.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	h.conn.wire = newWire(h.session, conn, buffered.Reader)
	socket := librarySocket{conn, h.conn}
	return socket, bufio.NewReadWriter(bufio.NewReaderSize(socket, readBufferSize), bufio.NewWriter(socket)), nil
}

// librarySocket is the wire as the library sees it. Each Write is one control frame.
type librarySocket struct {
	net.Conn
	ws *wsConn
}

func (s librarySocket) Read(p []byte) (int, error) { return s.ws.wire.Read(p) }

func (s librarySocket) Write(frame []byte) (int, error) {
	payload := frame[2:] // a control frame's header is always two bytes
	if frame[0] == wsClose {
		if s.ws.closed.CompareAndSwap(false, true) {
			s.ws.sentClose = append([]byte{}, payload...)
			s.ws.wire.enqueue(frame)
		}
	} else if !s.ws.closed.Load() {
		s.ws.wire.session.observeWSControl(false, FramePong, payload)
		s.ws.wire.enqueue(frame)
	}
	return len(frame), nil
}

// Close leaves the socket to the session, which flushes it first.
func (librarySocket) Close() error { return nil }

// next starts on the next message, which Read then returns.
func (c *wsConn) next() (err error) {
	_, c.message, err = c.library.Reader(context.Background())
	if err != nil {
		return c.readFailed(err)
	}
	return nil
}

// readFailed handles a read error. The library reports a client's close frame as one, after answering it.
func (c *wsConn) readFailed(err error) error {
	if closed, ok := errors.AsType[websocket.CloseError](err); ok {
		var payload []byte
		if closed.Code != websocket.StatusNoStatusRcvd {
			payload = append(closePayload(closed.Code), closed.Reason...)
		}
		c.wire.session.observeWSControl(true, FrameGoodbye, payload)
		err = errClientGone
	}
	if c.sentClose != nil {
		c.wire.session.observeWSControl(false, FrameGoodbye, c.sentClose)
	}
	return err
}

// Read returns io.EOF at the end of each message.
func (c *wsConn) Read(p []byte) (int, error) {
	if c.message == nil {
		return 0, io.EOF
	}
	n, err := c.message.Read(p)
	if err == nil || errors.Is(err, io.EOF) {
		return n, err
	}
	return 0, c.readFailed(err) // the library has not unmasked what a failed read returned
}

// send writes parts as one message.
func (c *wsConn) send(opcode byte, parts ...[]byte) error {
	if c.closed.Load() {
		return fmt.Errorf("%w: the WebSocket is closed", errClientGone)
	}
	return c.wire.send(wsFrame(opcode, parts...)...)
}

func (c *wsConn) sendClose(code websocket.StatusCode) {
	if !c.closed.Swap(true) {
		c.wire.session.observeWSControl(false, FrameGoodbye, closePayload(code))
		_ = c.wire.send(wsFrame(wsClose, closePayload(code))...)
	}
}

func closePayload(code websocket.StatusCode) []byte {
	return binary.BigEndian.AppendUint16(nil, uint16(code))
}

// wsFrame puts a header before parts. A server's frames are not masked.
func wsFrame(opcode byte, parts ...[]byte) [][]byte {
	length := 0
	for _, part := range parts {
		length += len(part)
	}
	var header []byte
	switch {
	case length < 126:
		header = []byte{opcode, byte(length)}
	case length <= math.MaxUint16:
		header = binary.BigEndian.AppendUint16([]byte{opcode, 126}, uint16(length))
	default:
		header = binary.BigEndian.AppendUint64([]byte{opcode, 127}, uint64(length))
	}
	return append([][]byte{header}, parts...)
}

// tunnel carries SPDY in binary WebSocket messages, whose boundaries need not match those of the frames.
type tunnel struct{ ws *wsConn }

func (t tunnel) Read(p []byte) (int, error) {
	for {
		n, err := t.ws.Read(p)
		switch {
		case n > 0:
			return n, nil
		case errors.Is(err, io.EOF):
			err = t.ws.next()
		}
		if err != nil {
			return 0, err
		}
	}
}

func (t tunnel) send(parts ...[]byte) error { return t.ws.send(wsBinary, parts...) }

func (t tunnel) enqueue(parts ...[]byte) {
	if !t.ws.closed.Load() {
		t.ws.wire.enqueue(wsFrame(wsBinary, parts...)...)
	}
}
