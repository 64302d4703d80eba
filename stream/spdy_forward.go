package stream

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/moby/spdystream/spdy"
)

// spdyForwarder carries a port-forward. For each connection the client opens an
// error stream and a data stream with the same requestID.
type spdyForwarder struct {
	session *session
	conn    *spdyConn

	mu       sync.Mutex
	requests map[string]*streamPair
	streams  map[spdy.StreamId]*streamPair
}

// streamPair is the two streams of one connection.
type streamPair struct {
	conn            *spdyConn
	requestID       string
	errorID, dataID spdy.StreamId // zero until opened
	forward         *forward
	complete        chan struct{} // closed once both are open
}

func (s *session) serveSPDYForward(conn *spdyConn) {
	t := &spdyForwarder{
		session: s, conn: conn,
		requests: map[string]*streamPair{}, streams: map[spdy.StreamId]*streamPair{},
	}
	s.startReader(func() error { return conn.receive(t) })
	<-s.ctx.Done()
}

func (t *spdyForwarder) onOpen(id spdy.StreamId, headers http.Header) error {
	if err := t.addStream(id, headers); err != nil {
		slog.Warn("port-forward stream refused", "pod", t.session.target, "error", err)
		t.conn.reset(id, spdy.RefusedStream)
		t.conn.labels.markEnded(id)
	}
	return nil
}

func (t *spdyForwarder) addStream(id spdy.StreamId, headers http.Header) error {
	h, err := parseForwardHeaders(id, headers)
	if err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	pair := t.requests[h.requestID]
	if pair == nil {
		if len(t.requests) >= maxForwards {
			return fmt.Errorf("the session has %d connections already", maxForwards)
		}
		pair = &streamPair{conn: t.conn, requestID: h.requestID, complete: make(chan struct{})}
		pair.forward = newForward(t.session, h.port, pair)
		t.requests[h.requestID] = pair
		t.session.spawn(func() { t.run(pair) })
	}
	half := &pair.errorID
	if h.data {
		half = &pair.dataID
	}
	if *half != 0 || h.port != pair.forward.port {
		return fmt.Errorf("request %q has this stream already, or another port", h.requestID)
	}
	*half = id
	t.streams[id] = pair
	t.conn.accept(id)
	if pair.errorID != 0 && pair.dataID != 0 {
		close(pair.complete)
	}
	return nil
}

// run waits for a pair's second stream, and forwards the connection. If that stream never comes, it resets the first.
func (t *spdyForwarder) run(pair *streamPair) {
	select {
	case <-pair.complete:
		pair.forward.run()
		t.remove(pair)
		return
	case <-pair.forward.ctx.Done():
	case <-time.After(t.session.limits.openTimeout):
	}
	t.remove(pair)
	pair.forward.stop(errAbandoned)
	for _, id := range []spdy.StreamId{pair.errorID, pair.dataID} {
		if id != 0 {
			t.conn.reset(id, spdy.Cancel)
		}
	}
}

// remove forgets a pair. Frames that were already on their way are then dropped.
func (t *spdyForwarder) remove(pair *streamPair) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.requests, pair.requestID)
	delete(t.streams, pair.errorID)
	delete(t.streams, pair.dataID)
	t.conn.labels.markEnded(pair.errorID, pair.dataID)
}

func (t *spdyForwarder) find(id spdy.StreamId) *streamPair {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.streams[id]
}

func (t *spdyForwarder) onData(id spdy.StreamId, p []byte) error {
	if pair := t.find(id); pair != nil && id == pair.dataID {
		return pair.forward.input(p)
	}
	return nil
}

func (t *spdyForwarder) onFin(id spdy.StreamId) {
	if pair := t.find(id); pair != nil && id == pair.dataID {
		pair.forward.endInput()
	}
}

func (t *spdyForwarder) onReset(id spdy.StreamId) error {
	if pair := t.find(id); pair != nil {
		pair.forward.stop(errAbandoned)
	}
	return nil
}

func (p *streamPair) write(data []byte) error { return p.conn.write(p.dataID, data) }

// finish ends both streams, since the client keeps its local socket open until then.
// It reports only ErrPodGone, because any text on the error stream makes the client close the whole session.
func (p *streamPair) finish(err error) {
	var message []byte
	if errors.Is(err, ErrPodGone) {
		message = []byte(err.Error())
	}
	_ = p.conn.link.send(p.conn.fin(p.errorID, message), p.conn.fin(p.dataID, nil))
}

type forwardHeaders struct {
	requestID string
	port      uint16
	data      bool // or else the error stream
}

func parseForwardHeaders(id spdy.StreamId, headers http.Header) (forwardHeaders, error) {
	streamType := headers.Get("streamType")
	if streamType != "data" && streamType != "error" {
		return forwardHeaders{}, fmt.Errorf("streamType %q is neither data nor error", streamType)
	}
	port, err := strconv.ParseUint(headers.Get("port"), 10, 16)
	if err != nil || port == 0 {
		return forwardHeaders{}, fmt.Errorf("port %q is not between 1 and 65535", headers.Get("port"))
	}
	h := forwardHeaders{requestID: headers.Get("requestID"), port: uint16(port), data: streamType == "data"}
	if h.requestID == "" {
		// Old clients send none, and open the data stream right after the error stream.
		if h.data {
			id -= 2
		}
		h.requestID = fmt.Sprint("stream ", id)
	}
	return h, nil
}
