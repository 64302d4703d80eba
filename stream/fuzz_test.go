package stream

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/moby/spdystream/spdy"
)

// These call the parsers directly, since a session would contain their panics.

// spdyLog is a link that reads from memory, and a handler that records its calls.
type spdyLog struct {
	io.Reader
	events bytes.Buffer
}

func (*spdyLog) send(...[]byte) error { return nil }
func (*spdyLog) enqueue(...[]byte)    {}

func (l *spdyLog) onOpen(id spdy.StreamId, headers http.Header) error {
	fmt.Fprint(&l.events, "open", id, headers)
	return nil
}

func (l *spdyLog) onData(_ spdy.StreamId, p []byte) error {
	l.events.Write(p)
	return nil
}

func (l *spdyLog) onFin(id spdy.StreamId) { fmt.Fprint(&l.events, "fin", id) }

func (l *spdyLog) onReset(id spdy.StreamId) error {
	fmt.Fprint(&l.events, "reset", id)
	return nil
}

func FuzzSPDYFramesCutAnywhere(f *testing.F) {
	var valid bytes.Buffer
	framer := must(spdy.NewFramer(&valid, nil))
	for _, frame := range []spdy.Frame{
		&spdy.SynStreamFrame{StreamId: 1, Headers: http.Header{"streamType": {"stdin"}}},
		&spdy.PingFrame{Id: 1},
		&spdy.DataFrame{StreamId: 1, Data: []byte("hello"), Flags: spdy.DataFlagFin},
		&spdy.HeadersFrame{StreamId: 1, Headers: http.Header{"a": {"b"}}},
		&spdy.SettingsFrame{},
		&spdy.RstStreamFrame{StreamId: 1, Status: spdy.Cancel},
		&spdy.GoAwayFrame{},
	} {
		check(f, framer.WriteFrame(frame))
	}
	f.Add(valid.Bytes())
	for i := range valid.Len() {
		damaged := bytes.Clone(valid.Bytes())
		damaged[i] ^= 0x81
		f.Add(damaged)
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		whole, cut := &spdyLog{Reader: bytes.NewReader(input)}, &spdyLog{Reader: iotest.OneByteReader(bytes.NewReader(input))}
		for _, log := range []*spdyLog{whole, cut} {
			fmt.Fprint(&log.events, newSPDYConn(unobserved(), log, SPDY).receive(log))
		}
		sameBytes(t, cut.events.Bytes(), whole.events.Bytes())
	})
}

type pipeHijacker struct {
	http.ResponseWriter
	conn net.Conn
}

func (h pipeHijacker) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return h.conn, bufio.NewReadWriter(bufio.NewReader(h.conn), nil), nil
}

func FuzzChannelMessage(f *testing.F) {
	for _, message := range []string{"", "\x00", "\x00hello", "\xff\x00", "0aGk=", "4e30=", "0aGk", "0!!!!", "0" + strings.Repeat("QUJD", 20_000)} {
		f.Add([]byte(message), false)
		f.Add([]byte(message), true)
	}
	f.Fuzz(func(t *testing.T, message []byte, encoded bool) {
		server, client := net.Pipe()
		defer server.Close()
		go func() {
			defer client.Close()
			header := wsFrame(wsBinary, message)[0]
			header[1] |= 0x80 // masked, with a key of zeros
			_, _ = client.Write(slices.Concat(header, make([]byte, 4), message))
		}()
		r := httptest.NewRequest(http.MethodGet, "/", nil)
		r.Header = http.Header{
			"Connection": {"Upgrade"}, "Upgrade": {"websocket"},
			"Sec-Websocket-Version": {"13"}, "Sec-Websocket-Key": {base64.StdEncoding.EncodeToString(make([]byte, 16))},
		}
		ws := must(acceptWebSocket(unobserved(), pipeHijacker{httptest.NewRecorder(), server}, r, ""))
		defer func() { _ = ws.library.CloseNow() }()

		var got []byte
		err := channels{ws, encoded}.receive(func(_ channel, p []byte) error {
			got = append(got, p...)
			return nil
		})
		want := message[min(1, len(message)):]
		if encoded {
			var invalid error
			if want, invalid = base64.StdEncoding.AppendDecode(nil, want); invalid != nil {
				return
			}
		}
		if !errors.Is(err, errClientGone) {
			t.Fatalf("a valid message ended in %v", err)
		}
		sameBytes(t, got, want)
	})
}

func FuzzSizesCutAnywhere(f *testing.F) {
	for i, input := range []string{"", "{", "[]", "null", `{"Width":-1}`, `{"Width":65536}`, `{"x":"` + strings.Repeat("y", 2000), `{"Width":1}{"Height":2}`} {
		f.Add([]byte(input), uint16(80), uint16(24), uint8(4*i))
	}
	f.Fuzz(func(t *testing.T, junk []byte, width, height uint16, cut uint8) {
		d := newSizeDecoder()
		valid := bytes.Repeat(fmt.Appendf(nil, "{\"Width\":%d,\"Height\":%d}\n", width, height), 3)
		for piece := range slices.Chunk(valid, int(cut)+1) {
			check(t, d.put(piece))
		}
		if len(d.sizes) != 3 || <-d.sizes != (Size{width, height}) {
			t.Fatalf("%q was misread", valid)
		}
		check(t, d.put(bytes.Repeat(valid, cap(d.sizes)))) // more than anyone takes
		if d.put(junk) == nil && len(d.partial) > maxResizeObject {
			t.Fatalf("%d bytes are held", len(d.partial))
		}
	})
}

func FuzzHeaders(f *testing.F) {
	for _, port := range []string{"80", "0", "65535", "65536", "-1", "+1", "0x50", ""} {
		f.Add("data", port, "7", "a, b,,c\t")
		f.Add("error", port, "", "")
	}
	f.Fuzz(func(t *testing.T, streamType, port, requestID, offers string) {
		h, err := parseForwardHeaders(3, http.Header{"Streamtype": {streamType}, "Port": {port}, "Requestid": {requestID}})
		if n, _ := strconv.Atoi(port); err == nil && (n == 0 || n != int(h.port) || h.requestID == "" || h.data != (streamType == "data")) {
			t.Fatalf("accepted as %+v", h)
		}
		for _, offer := range splitOffers([]string{offers, offers}) {
			if offer == "" || strings.ContainsAny(offer, ", ") || !strings.Contains(offers, offer) {
				t.Fatalf("found the offer %q", offer)
			}
		}
	})
}
