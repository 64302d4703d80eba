package stream

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"sync"

	"github.com/moby/spdystream/spdy"
)

// Every SPDY/3 frame starts with eight bytes:
//
//	control  |1| version (15) | type (16) | flags (8) | length (24) |
//	data     |0| stream id (31)           | flags (8) | length (24) |
const spdyHeaderSize = 8

// spdyProbe is a SETTINGS frame with no settings.
var spdyProbe = []byte{0x80, 3, 0, 4, 0, 0, 0, 4, 0, 0, 0, 0}

// SPDY compresses the headers of all a connection's frames as one zlib stream. Ours are always empty,
// so their bytes are written out here. A real compressor would cost each session a megabyte and a millisecond.
var (
	zlibStart     = []byte{0x78, 0x20, 0xe3, 0xc6, 0xa7, 0xc2} // with the checksum of SPDY/3's dictionary
	zlibNoHeaders = []byte{
		0, 4, 0, 0xfb, 0xff, 0, 0, 0, 0, // a stored block of four bytes: a count of zero
		0, 0, 0, 0xff, 0xff, // an empty one, which flushes
	}
)

// link is what SPDY runs on: the wire itself, or a WebSocket tunnel.
type link interface {
	io.Reader
	send(parts ...[]byte) error
	enqueue(parts ...[]byte)
}

// spdyHandler is called, on the session's reader, for what the client does with streams.
// An error ends the session.
type spdyHandler interface {
	onOpen(id spdy.StreamId, headers http.Header) error
	onData(id spdy.StreamId, p []byte) error
	onFin(id spdy.StreamId)
	onReset(id spdy.StreamId) error
}

// spdyConn is the server's side of a SPDY connection. spdystream's Framer codes
// the control frames. Its Connection is not used: that cannot tell a FIN from a
// reset or a lost client, lets one unread stream block others, and runs goroutines
// whose panics cannot be recovered.
type spdyConn struct {
	session   *session
	transport string
	link      link
	in        *bufio.Reader
	labels    labels

	framer     *spdy.Framer
	controlIn  bytes.Reader // the one frame that the framer is reading
	controlMu  sync.Mutex   // guards controlOut
	controlOut bytes.Buffer
	zlibBegun  bool
	lastID     spdy.StreamId
}

func newSPDYConn(s *session, l link, transport string) *spdyConn {
	c := &spdyConn{session: s, transport: transport, link: l, in: bufio.NewReaderSize(l, readBufferSize)}
	c.labels.byID = map[spdy.StreamId]Label{}
	// The only error is for a bad compression level, which is a constant.
	c.framer, _ = spdy.NewFramerWithOptions(&c.controlOut, &c.controlIn,
		spdy.WithMaxHeaderCount(maxSPDYHeaders), spdy.WithMaxHeaderFieldSize(maxSPDYField))
	return c
}

// receive reads frames until the connection ends or one is malformed.
func (c *spdyConn) receive(h spdyHandler) error {
	for {
		header, err := c.in.Peek(spdyHeaderSize)
		if err != nil {
			return err
		}
		first, second := binary.BigEndian.Uint32(header), binary.BigEndian.Uint32(header[4:])
		flags, length := spdy.DataFlags(second>>24), int(second&spdy.MaxDataLength)
		if first>>31 == 0 {
			err = c.receiveData(h, spdy.StreamId(first), flags, length)
		} else {
			err = c.receiveControl(h, first>>16&0x7fff, length)
		}
		if err != nil {
			return err
		}
	}
}

// receiveData passes a payload on in pieces as it arrives, so a long frame needs no more memory.
func (c *spdyConn) receiveData(h spdyHandler, id spdy.StreamId, flags spdy.DataFlags, length int) error {
	if id%2 == 0 || id > c.lastID {
		return fmt.Errorf("read SPDY frame: data for stream %d, which was never opened", id)
	}
	_, _ = c.in.Discard(spdyHeaderSize)
	if length == 0 {
		c.observeData(true, id, flags, 0, nil)
	}
	for left := length; left > 0; {
		if _, err := c.in.Peek(1); err != nil {
			return err
		}
		p, _ := c.in.Peek(min(left, c.in.Buffered()))
		if left == length {
			c.observeData(true, id, flags, length, p)
		}
		if err := h.onData(id, p); err != nil {
			return err
		}
		_, _ = c.in.Discard(len(p))
		left -= len(p)
	}
	if flags&spdy.DataFlagFin != 0 {
		h.onFin(id)
	}
	return nil
}

func (c *spdyConn) receiveControl(h spdyHandler, version uint32, length int) error {
	if version != spdy.Version {
		return fmt.Errorf("read SPDY frame: its version is %d, not %d", version, spdy.Version)
	}
	if length > maxControlFrame {
		return fmt.Errorf("read SPDY frame: a control frame of %d bytes is over the limit of %d", length, maxControlFrame)
	}
	raw, err := c.in.Peek(spdyHeaderSize + length)
	if err != nil {
		return err
	}
	c.controlIn.Reset(raw)
	frame, err := c.framer.ReadFrame()
	if err != nil {
		return fmt.Errorf("read SPDY control frame: %w", err)
	}
	if opened, ok := frame.(*spdy.SynStreamFrame); ok {
		c.labels.add(opened.StreamId, opened.Headers)
	}
	c.observeControl(true, frame, raw)
	_, _ = c.in.Discard(len(raw))

	// Kubernetes uses neither settings, flow control nor later headers.
	switch frame := frame.(type) {
	case *spdy.SynStreamFrame:
		return c.open(h, frame)
	case *spdy.RstStreamFrame:
		return h.onReset(frame.StreamId)
	case *spdy.PingFrame:
		c.enqueueControl(frame)
	case *spdy.GoAwayFrame:
		return errClientGone
	}
	return nil
}

func (c *spdyConn) open(h spdyHandler, frame *spdy.SynStreamFrame) error {
	id := frame.StreamId
	if id%2 == 0 || id <= c.lastID || id>>31 != 0 {
		return fmt.Errorf("open SPDY stream %d: a client's ids are odd and rising, and the last was %d", id, c.lastID)
	}
	c.lastID = id
	if err := h.onOpen(id, frame.Headers); err != nil {
		return err
	}
	if frame.CFHeader.Flags&spdy.ControlFlagFin != 0 {
		h.onFin(id)
	}
	return nil
}

// accept sends a SYN_REPLY with no headers. Only the session's reader calls it.
func (c *spdyConn) accept(id spdy.StreamId) {
	body := binary.BigEndian.AppendUint32(nil, uint32(id))
	if !c.zlibBegun {
		body, c.zlibBegun = append(body, zlibStart...), true
	}
	body = append(body, zlibNoHeaders...)
	frame := append([]byte{0x80, spdy.Version, 0, byte(spdy.TypeSynReply), 0, 0, 0, byte(len(body))}, body...)
	c.observeControl(false, &spdy.SynReplyFrame{StreamId: id}, frame)
	c.link.enqueue(frame)
}

func (c *spdyConn) reset(id spdy.StreamId, why spdy.RstStreamStatus) {
	c.enqueueControl(&spdy.RstStreamFrame{StreamId: id, Status: why})
}

func (c *spdyConn) enqueueControl(frame spdy.Frame) {
	c.controlMu.Lock()
	defer c.controlMu.Unlock()
	c.controlOut.Reset()
	_ = c.framer.WriteFrame(frame) // to memory, and the ids were checked when they were read
	c.observeControl(false, frame, c.controlOut.Bytes())
	c.link.enqueue(c.controlOut.Bytes())
}

func (c *spdyConn) write(id spdy.StreamId, p []byte) error {
	c.observeData(false, id, 0, len(p), p)
	return c.link.send(spdyDataHeader(id, 0, len(p)), p)
}

// fin returns a stream's last frame, which the caller must send.
func (c *spdyConn) fin(id spdy.StreamId, p []byte) []byte {
	c.observeData(false, id, spdy.DataFlagFin, len(p), p)
	return append(spdyDataHeader(id, spdy.DataFlagFin, len(p)), p...)
}

func spdyDataHeader(id spdy.StreamId, flags spdy.DataFlags, length int) []byte {
	header := binary.BigEndian.AppendUint32(make([]byte, 0, spdyHeaderSize), uint32(id))
	return binary.BigEndian.AppendUint32(header, uint32(flags)<<24|uint32(length))
}
