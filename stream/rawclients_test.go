package stream

import (
	"bufio"
	"context"
	"encoding/base64"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/moby/spdystream/spdy"
)

// rawSPDY is a client that sends frames as told.
type rawSPDY struct {
	*spdy.Framer
	t      testing.TB
	socket net.Conn
	nextID spdy.StreamId
}

func dialSPDY(t testing.TB, address, protocol string) *rawSPDY {
	t.Helper()
	req := must(http.NewRequest(http.MethodPost, address, nil))
	req.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"SPDY/3.1"}, "X-Stream-Protocol-Version": {protocol}}
	socket := must(net.Dial("tcp", req.Host))
	t.Cleanup(func() { socket.Close() })
	check(t, socket.SetDeadline(time.Now().Add(testTimeout)))
	check(t, req.Write(socket))
	in := bufio.NewReader(socket)
	resp, err := http.ReadResponse(in, req)
	check(t, err)
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusSwitchingProtocols {
		t.Fatalf("upgrade: %s", resp.Status)
	}
	return &rawSPDY{Framer: must(spdy.NewFramer(socket, in)), t: t, socket: socket, nextID: 1}
}

// open takes the stream's type, and then other headers as names and values.
func (c *rawSPDY) open(streamType string, more ...string) spdy.StreamId {
	c.t.Helper()
	headers := http.Header{"streamType": {streamType}}
	for i := 0; i < len(more); i += 2 {
		headers.Set(more[i], more[i+1])
	}
	id := c.nextID
	c.nextID += 2
	check(c.t, c.WriteFrame(&spdy.SynStreamFrame{StreamId: id, Headers: headers}))
	return id
}

func (c *rawSPDY) read() spdy.Frame {
	c.t.Helper()
	frame, err := c.ReadFrame()
	check(c.t, err)
	return frame
}

// readToFin returns all that one stream holds, and drops other frames.
func (c *rawSPDY) readToFin(id spdy.StreamId) string {
	c.t.Helper()
	var all []byte
	for {
		if frame, ok := c.read().(*spdy.DataFrame); ok && frame.StreamId == id {
			if all = append(all, frame.Data...); frame.Flags&spdy.DataFlagFin != 0 {
				return string(all)
			}
		}
	}
}

func (c *rawSPDY) nextReset() spdy.StreamId {
	c.t.Helper()
	for {
		if frame, ok := c.read().(*spdy.RstStreamFrame); ok {
			return frame.StreamId
		}
	}
}

// rawWebSocket is a client of the channel protocols.
type rawWebSocket struct {
	*websocket.Conn
	t      testing.TB
	socket net.Conn
	base64 bool
	pongs  chan struct{}
}

func dialWebSocket(t testing.TB, address, protocol string) *rawWebSocket {
	t.Helper()
	c := &rawWebSocket{t: t, base64: strings.Contains(protocol, "base64"), pongs: make(chan struct{}, 1)}
	dial := func(_ context.Context, network, address string) (net.Conn, error) {
		c.socket = must(net.Dial(network, address))
		return c.socket, c.socket.SetDeadline(time.Now().Add(testTimeout))
	}
	var err error
	c.Conn, _, err = websocket.Dial(t.Context(), address+"?ignored=1", &websocket.DialOptions{ //nolint:bodyclose // the library owns it
		HTTPClient:     &http.Client{Transport: &http.Transport{DialContext: dial}},
		HTTPHeader:     http.Header{"Origin": {"https://dashboard.example"}},
		Subprotocols:   strings.Fields(protocol),
		OnPongReceived: func(context.Context, []byte) { notify(c.pongs) },
	})
	check(t, err)
	t.Cleanup(func() { c.socket.Close() })
	c.SetReadLimit(-1)
	if c.Subprotocol() != protocol {
		t.Fatalf("agreed on %q, want %q", c.Subprotocol(), protocol)
	}
	return c
}

func (c *rawWebSocket) send(ch channel, p string) {
	c.t.Helper()
	if c.base64 {
		check(c.t, c.Write(c.t.Context(), websocket.MessageText, base64.StdEncoding.AppendEncode([]byte{'0' + byte(ch)}, []byte(p))))
	} else {
		check(c.t, c.Write(c.t.Context(), websocket.MessageBinary, append([]byte{byte(ch)}, p...)))
	}
}

// next returns false after a normal close.
func (c *rawWebSocket) next() (channel, string, bool) {
	c.t.Helper()
	messageType, p, err := c.Read(c.t.Context())
	if websocket.CloseStatus(err) == websocket.StatusNormalClosure {
		return 0, "", false
	}
	check(c.t, err)
	if (messageType == websocket.MessageText) != c.base64 {
		c.t.Fatalf("got a message of type %v", messageType)
	}
	if c.base64 {
		return channel(p[0] - '0'), string(must(base64.StdEncoding.AppendDecode(nil, p[1:]))), true
	}
	return channel(p[0]), string(p[1:]), true
}

// readAll returns what each channel held when the server closed.
func (c *rawWebSocket) readAll() (all [5]string) {
	c.t.Helper()
	for ch, p, ok := c.next(); ok; ch, p, ok = c.next() {
		all[ch] += p
	}
	return all
}
