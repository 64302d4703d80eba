package stream

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"
	"github.com/moby/spdystream/spdy"
)

func unobserved() *session {
	s := NewServer(nil, "")
	return s.newSession(request{Hooks: s.hooks})
}

// transcript is an Observer that writes a line for all it hears.
type transcript struct {
	unwatched atomic.Bool
	mu        sync.Mutex
	text      strings.Builder
}

func observed(t *testing.T, runtime Runtime) (*Server, *transcript) {
	s, events := serve(t, runtime), new(transcript)
	return s.With(Hooks{runtime, events, s.hooks.Interfere}), events
}

func (r *transcript) note(parts ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.text.WriteString(strings.Join(strings.Fields(fmt.Sprintln(parts...)), " ") + "\n")
}

func (r *transcript) String() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.text.String()
}

func (r *transcript) Offered(o Offer)            { r.note("offer", o.HTTPMethod, o.Transport, o.Protocols) }
func (r *transcript) Answered(_ Offer, a Answer) { r.note("answer", a.Status, a.Chosen, a.Reason) }
func (r *transcript) Watching() bool             { return !r.unwatched.Load() }
func (r *transcript) Ended(cause error)          { r.note("ended", cause) }

func (r *transcript) Frame(f Frame) {
	arrow, pair := "<", ""
	if f.FromClient {
		arrow = ">"
	}
	if f.Port != 0 {
		pair = fmt.Sprint(f.Port, "/", f.RequestID)
	}
	r.note(arrow, f.Transport, f.Type, f.Stream, pair, f.Size, fmt.Sprintf("[%x]", f.Header), f.Note, fmt.Sprintf("%q", f.Data))
}

// inOrder waits for the last of the parts, and wants the others before it.
func (r *transcript) inOrder(t *testing.T, parts ...string) {
	t.Helper()
	defer func() {
		if t.Failed() {
			t.Log("heard:\n", r)
		}
	}()
	eventually(t, parts[len(parts)-1], func() bool { return strings.Contains(r.String(), parts[len(parts)-1]) })
	rest := r.String()
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("%s is missing or out of order", part)
		}
	}
}

func TestObserveSPDY(t *testing.T) {
	t.Parallel()
	s, events := observed(t, testRuntime{program: cat})
	address := must(s.ExecURL("c", []string{"cat"}, Streams{Stdin: true, Stdout: true}))
	requestStatus(address, spdyOffer("v9"))
	c := dialSPDY(t, address, v5)
	status, stdin, stdout := c.open("error"), c.open("stdin"), c.open("stdout")
	check(t, c.WriteFrame(&spdy.PingFrame{Id: 1}))
	check(t, c.WriteFrame(&spdy.DataFrame{StreamId: stdin, Data: []byte("hi")}))
	check(t, c.WriteFrame(&spdy.DataFrame{StreamId: stdin, Flags: spdy.DataFlagFin}))
	c.readToFin(status)
	check(t, c.WriteFrame(&spdy.RstStreamFrame{StreamId: stdout, Status: spdy.Cancel}))
	check(t, c.WriteFrame(&spdy.GoAwayFrame{}))
	events.inOrder(t, "offer GET spdy [v9]", "answer 403 the client offers", "offer POST spdy ["+v5, "answer 101 "+v5,
		"> spdy open error 0 [80030001", "< spdy accept error 0 [80030002", "> spdy open stdin", "> spdy ping", "< spdy pong",
		`> spdy data stdin 2 [0000000300000002] "hi"`, `< spdy data stdout 2 [0000000500000002] "hi"`,
		"< spdy status error 34 [0000000101000022] FIN", "< spdy close stdout 0 [0000000501000000] FIN",
		"> spdy reset stdout", "> spdy goodbye", "ended <nil>")
	events.inOrder(t, "> spdy close stdin 0 [0000000301000000] FIN", "< spdy status")
}

func TestObserveWebSocket(t *testing.T) {
	t.Parallel()
	s, events := observed(t, testRuntime{program: cat})
	c := dialWebSocket(t, must(s.ExecURL("c", []string{"cat"}, Streams{Stdin: true, Stdout: true, TTY: true})), v5)
	must(c.socket.Write([]byte{0x89, 0x80, 0, 0, 0, 0})) // a ping
	c.send(resizeChannel, `{"Width":80,"Height":24}`)
	c.send(stdinChannel, "")
	c.send(stdinChannel, "hi")
	c.send(closeSignal, "\x00")
	c.readAll()
	events.inOrder(t, "offer GET websocket ["+v5, "answer 101 "+v5, "< websocket open stdout 0 [01]", "> websocket ping", "< websocket pong",
		"> websocket resize resize 24 [04]", "> websocket data stdin 0 [00]", `> websocket data stdin 2 [00] "hi"`,
		`< websocket data stdout 2 [01] "hi"`, "< websocket status error 34 [03]", "< websocket goodbye", "> websocket goodbye", "ended <nil>")
	events.inOrder(t, "> websocket close stdin 0 [ff00] FF 00", "< websocket status")
}

func TestObserveChannelForward(t *testing.T) {
	t.Parallel()
	pod := newPod(t)
	port := pod.listen(echo)
	s, events := observed(t, testRuntime{dial: pod.dial})
	c := dialWebSocket(t, must(s.PortForwardURL("p", []int32{int32(port)})), "v4.base64.channel.k8s.io")
	c.send(0, "hi!")
	for range 3 {
		c.next()
	}
	check(t, c.Close(websocket.StatusGoingAway, ""))
	pair := fmt.Sprint(port, "/0")
	events.inOrder(t, "< websocket open data "+pair+" 2 [30]", "< websocket open error "+pair+" 2 [31]",
		"> websocket data data "+pair+` 3 [30] "hi!"`, "< websocket data data "+pair, "> websocket goodbye", "code 1001", "< websocket goodbye", "ended")
}

func TestLateWatcherSeesNamedFrames(t *testing.T) {
	onSPDYAndTunnel(t, func(t *testing.T, tunnel bool) {
		pod := newPod(t)
		port := pod.listen(echo)
		s, events := observed(t, testRuntime{dial: pod.dial})
		events.unwatched.Store(true)
		conn := startForwarder(t, must(s.PortForwardURL("p", nil)), tunnel, port).dial(port)
		must(conn.Write([]byte("early")))
		must(io.ReadFull(conn, make([]byte, 5)))
		if strings.Contains(events.String(), "data") {
			t.Fatalf("frames were decoded for nobody:\n%s", events)
		}
		events.unwatched.Store(false)
		sameBytes(t, must(exchange(conn, []byte("late"))), []byte("late"))
		transport := SPDY
		if tunnel {
			transport = Tunnel
		}
		data := fmt.Sprintf("%s data data %d/0 4 [0000000300000004]", transport, port)
		events.inOrder(t, "answer 101", "> "+data, "< "+data, fmt.Sprintf("< %s close data %d/0", transport, port))
	})
}

func TestLabelsOfEndedStreamsAreBounded(t *testing.T) {
	l := labels{byID: map[spdy.StreamId]Label{}}
	for id := range spdy.StreamId(3 * maxEndedLabels) {
		l.add(id, http.Header{"Streamtype": {"data"}})
		if id > 0 {
			l.markEnded(id)
		}
	}
	if len(l.byID) != maxEndedLabels+1 || l.byID[0].Stream != "data" {
		t.Fatalf("%d labels are kept, and the open stream's is %+v", len(l.byID), l.byID[0])
	}
}

func TestUnwatchedFramesAllocateNothing(t *testing.T) {
	s, events := unobserved(), new(transcript)
	s.Observer = events
	conn, ws, p := newSPDYConn(s, nil, SPDY), channels{ws: &wsConn{wire: &wire{session: s}}}, noise(100)
	ping := &spdy.PingFrame{Id: 1}
	s.probeFrame = wsProbe
	observeAll := func() {
		conn.observeData(true, 1, 0, len(p), p)
		conn.observeControl(true, ping, p)
		ws.observeInput(stdinChannel, p, true)
		ws.observeOutput(stdoutChannel, p, false)
		s.observeWSControl(true, FramePing, p)
		s.observeProbe()
	}
	if observeAll(); strings.Count(events.String(), "\n") != 6 {
		t.Fatalf("a watcher heard:\n%s", events)
	}
	events.unwatched.Store(true)
	if n := testing.AllocsPerRun(100, observeAll); n != 0 {
		t.Fatalf("%v allocations", n)
	}
}

func BenchmarkUnwatchedFrame(b *testing.B) {
	s, events := unobserved(), new(transcript)
	events.unwatched.Store(true)
	s.Observer = events
	conn, p := newSPDYConn(s, nil, SPDY), noise(100)
	b.ReportAllocs()
	for b.Loop() {
		conn.observeData(true, 1, 0, len(p), p)
	}
}
