package stream

import (
	"encoding/binary"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"

	"github.com/moby/spdystream/spdy"
)

// labels remembers what each SPDY stream is for, even while nobody watches:
// only a stream's first frame says so, and a watcher may come later.
type labels struct {
	mu    sync.Mutex
	byID  map[spdy.StreamId]Label
	ended []spdy.StreamId
}

func (l *labels) add(id spdy.StreamId, headers http.Header) {
	var label Label
	if h, err := parseForwardHeaders(id, headers); err == nil {
		label = Label{Port: h.port, RequestID: h.requestID}
	}
	if name := headers.Get("streamType"); name == "data" || slices.Contains(streamTypes[:], name) {
		label.Stream = name
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.byID[id] = label
}

// markEnded marks streams as ended. The latest ones keep their labels, for frames that are still in flight.
func (l *labels) markEnded(ids ...spdy.StreamId) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ended = append(l.ended, ids...)
	for len(l.ended) > maxEndedLabels {
		delete(l.byID, l.ended[0])
		l.ended = l.ended[1:]
	}
}

func (c *spdyConn) describe(fromClient bool, id spdy.StreamId, header []byte) Frame {
	c.labels.mu.Lock()
	defer c.labels.mu.Unlock()
	label := c.labels.byID[id]
	return Frame{Transport: c.transport, FromClient: fromClient, Label: label, StreamID: uint32(id), Header: header}
}

func (c *spdyConn) observeData(fromClient bool, id spdy.StreamId, flags spdy.DataFlags, length int, start []byte) {
	if !c.session.watched() {
		return
	}
	f := c.describe(fromClient, id, spdyDataHeader(id, flags, length)).withData(length, start)
	if flags&spdy.DataFlagFin != 0 {
		f.Note = "FIN"
		if length == 0 {
			f.Type = FrameClose
		}
	}
	c.session.observe(f)
}

func (c *spdyConn) observeControl(fromClient bool, frame spdy.Frame, raw []byte) {
	if !c.session.watched() {
		return
	}
	var id spdy.StreamId
	what, note := FrameControl, ""
	switch frame := frame.(type) {
	case *spdy.SynStreamFrame:
		what, id, note = FrameOpen, frame.StreamId, "SYN_STREAM"
		if frame.CFHeader.Flags&spdy.ControlFlagFin != 0 {
			note += ", FIN"
		}
	case *spdy.SynReplyFrame:
		what, id, note = FrameAccept, frame.StreamId, "SYN_REPLY"
	case *spdy.RstStreamFrame:
		what, id, note = FrameReset, frame.StreamId, fmt.Sprint("RST_STREAM, status ", frame.Status)
	case *spdy.PingFrame:
		what, note = FramePong, fmt.Sprint("PING ", frame.Id)
		if fromClient {
			what = FramePing
		}
	case *spdy.GoAwayFrame:
		what, note = FrameGoodbye, "GOAWAY"
	case *spdy.SettingsFrame:
		note = "SETTINGS"
	case *spdy.HeadersFrame:
		id, note = frame.StreamId, "HEADERS"
	case *spdy.WindowUpdateFrame:
		id, note = frame.StreamId, "WINDOW_UPDATE"
	}
	f := c.describe(fromClient, id, raw[:spdyHeaderSize])
	f.Type, f.Note = what, note
	c.session.observe(f)
}

func (c channels) describe(fromClient bool, ch channel) Frame {
	f := Frame{Transport: WebSocket, FromClient: fromClient, Channel: new(uint8(ch)), Header: []byte{byte(ch)}}
	if c.base64 {
		f.Header[0] += '0'
	}
	s, pair := c.ws.wire.session, int(ch/2)
	switch {
	case s.kind == kindPortForward && pair < len(s.ports):
		f.Label = Label{Stream: [...]string{"data", "error"}[ch%2], Port: s.ports[pair], RequestID: strconv.Itoa(pair)}
	case s.kind != kindPortForward && int(ch) < len(streamTypes):
		f.Stream = streamTypes[ch]
	}
	return f
}

// observeInput is called for each piece of a message, since its length is not known before its end.
func (c channels) observeInput(ch channel, p []byte, first bool) {
	s := c.ws.wire.session
	if !s.watched() {
		return
	}
	f := c.describe(true, ch).withData(len(p), p)
	switch {
	case !first:
		f.Header, f.Note = nil, "continued"
	case ch == closeSignal && s.protocol.closeSignal && len(p) == 1:
		f = c.describe(true, channel(p[0]))
		f.Type, f.Header = FrameClose, []byte{closeSignal, p[0]}
		f.Note = fmt.Sprintf("% X", f.Header)
	}
	s.observe(f)
}

func (c channels) observeOutput(ch channel, p []byte, opens bool) {
	s := c.ws.wire.session
	if !s.watched() || c.ws.closed.Load() {
		return
	}
	f := c.describe(false, ch).withData(len(p), p)
	if opens {
		f.Type, f.Note = FrameOpen, "the port's number"
		if len(p) == 0 {
			f.Note = "an empty message: all channels are ready"
		}
	}
	s.observe(f)
}

// observeWSControl takes a WebSocket ping, pong or close, with its payload.
func (s *session) observeWSControl(fromClient bool, what FrameType, payload []byte) {
	if !s.watched() {
		return
	}
	f := Frame{Type: what, Transport: WebSocket, FromClient: fromClient, Size: len(payload), Data: payload}
	f.Note = "WebSocket " + string(what)
	if what == FrameGoodbye {
		f.Note = "WebSocket close"
		if len(payload) >= 2 {
			f.Note += fmt.Sprint(", code ", binary.BigEndian.Uint16(payload))
		}
	}
	s.observe(f)
}

func (s *session) observeProbe() {
	if !s.watched() {
		return
	}
	f := Frame{Type: FramePong, Transport: WebSocket, Note: "an unasked pong"}
	if s.probeFrame[0] != wsPong {
		f = Frame{Type: FrameControl, Transport: SPDY, Header: spdyProbe[:spdyHeaderSize], Note: "empty SETTINGS"}
	}
	f.Note += ", to see if the client is still there"
	s.observe(f)
}
