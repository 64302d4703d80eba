package stream

import (
	"net/http"
	"strings"
)

// Observer is told what happens at one URL. Its methods are called from several
// goroutines, and must not block.
type Observer interface {
	// Offered and Answered come once for each request that has the URL's token.
	Offered(Offer)
	Answered(Offer, Answer)
	// Watching is asked for each frame, which is decoded only if it says yes.
	Watching() bool
	// Frame comes before the frame is acted on or sent. Its slices are valid only during the call.
	Frame(Frame)
	// Ended has a nil cause if the client hung up.
	Ended(cause error)
}

// The transports. A tunnel is SPDY inside a WebSocket. Its Offer says WebSocket, and only its Frames say Tunnel.
const (
	SPDY      = "spdy"
	WebSocket = "websocket"
	Tunnel    = "tunnel"
)

// Offer is a client's request to upgrade.
type Offer struct {
	HTTPMethod string
	Transport  string // empty if it asks for neither
	Protocols  []string
}

// Answer is the response to an Offer.
type Answer struct {
	Status int
	Chosen string // with status 101
	Reason string // with any other
}

// FrameType is what a frame means, whatever its transport.
type FrameType string

const (
	FrameOpen    FrameType = "open"
	FrameAccept  FrameType = "accept"
	FrameData    FrameType = "data"
	FrameResize  FrameType = "resize"
	FrameStatus  FrameType = "status"
	FrameClose   FrameType = "close" // of one stream: an empty FIN, or the close signal
	FrameReset   FrameType = "reset"
	FramePing    FrameType = "ping"
	FramePong    FrameType = "pong"
	FrameGoodbye FrameType = "goodbye" // of the connection: GOAWAY, or a WebSocket close
	FrameControl FrameType = "control" // any other SPDY control frame
)

// Frame is a SPDY frame, or a WebSocket message or control frame.
type Frame struct {
	Type       FrameType
	Transport  string
	FromClient bool
	Label
	StreamID uint32 // in SPDY
	Channel  *uint8 // in WebSocket
	// Header is SPDY's first eight bytes, or a message's channel byte or close signal.
	Header []byte
	// Size is that of the data. Data may be only its start.
	Size int
	Data []byte
	// Lost is about how many bytes of the data will not reach the client, since an Interference cuts the connection.
	Lost int
	// Note is what the protocol calls the frame, or says besides, such as "FIN".
	Note string
}

// Label says what a stream is for.
type Label struct {
	Stream    string
	Port      uint16
	RequestID string
}

// withData returns f with its data set. Its type follows from the stream: a resize, a status or plain data.
func (f Frame) withData(size int, data []byte) Frame {
	f.Type, f.Size, f.Data = FrameData, size, data
	switch {
	case size == 0:
	case f.Stream == streamTypes[resizeChannel] && f.FromClient:
		f.Type = FrameResize
	case f.Stream == streamTypes[errorChannel] && !f.FromClient:
		f.Type = FrameStatus
	}
	return f
}

// watched reports whether to describe frames to the observer. It is checked first, so unwatched frames cost nothing.
func (s *session) watched() bool { return s.Observer.Watching() && !s.wireDown.Load() }

func (s *session) observe(f Frame) {
	if s.faulty != nil && !f.FromClient {
		f.Lost = s.faulty.willLose(f)
	}
	s.Observer.Frame(f)
}

// answerWriter tells the observer of the answer, whether we or the WebSocket library give it.
type answerWriter struct {
	http.ResponseWriter
	observer Observer
	offer    Offer
	status   int
}

func (w *answerWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *answerWriter) WriteHeader(status int) {
	w.status = status
	if status == http.StatusSwitchingProtocols {
		chosen := w.Header().Get(protocolHeaders[w.offer.Transport])
		w.observer.Answered(w.offer, Answer{Status: status, Chosen: chosen})
	}
	w.ResponseWriter.WriteHeader(status)
}

// Write is called once for a refusal, by http.Error.
func (w *answerWriter) Write(reason []byte) (int, error) {
	w.observer.Answered(w.offer, Answer{Status: w.status, Reason: strings.TrimSpace(string(reason))})
	return w.ResponseWriter.Write(reason)
}

type noObserver struct{}

func (noObserver) Offered(Offer)          {}
func (noObserver) Answered(Offer, Answer) {}
func (noObserver) Watching() bool         { return false }
func (noObserver) Frame(Frame)            {}
func (noObserver) Ended(error)            {}
