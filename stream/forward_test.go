package stream

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/moby/spdystream/spdy"

	"crib/internal/streamclient"
)

// Dialling these ports of a testPod never reaches the network.
const (
	refusedPort uint16 = iota + 1
	gonePort
	panicPort
)

// testPod is a set of servers on loopback.
type testPod struct{ t testing.TB }

func newPod(t testing.TB) testPod { return testPod{t} }

func (p testPod) listen(handle func(*net.TCPConn)) uint16 {
	l := listen(p.t)
	go func() {
		for conn, err := l.AcceptTCP(); err == nil; conn, err = l.AcceptTCP() {
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
	return l.Addr().(*net.TCPAddr).AddrPort().Port()
}

func (testPod) dial(port uint16) (*net.TCPConn, error) {
	switch port {
	case refusedPort:
		return nil, syscall.ECONNREFUSED
	case gonePort:
		return nil, ErrPodGone
	case panicPort:
		panic("oops")
	}
	return net.DialTCP("tcp", nil, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(port)})
}

func (p testPod) url(ports ...int32) string {
	quick := func(d *limits) { d.stallTimeout, d.openTimeout, d.afterHalfClose = 2*time.Second, 2*time.Second, 8<<20 }
	return must(serve(p.t, testRuntime{dial: p.dial}, quick).PortForwardURL("p", ports))
}

// echo hides the connection's type, since splice keeps pipes open in a pool.
func echo(conn *net.TCPConn) { _, _ = io.Copy(struct{ io.Writer }{conn}, struct{ io.Reader }{conn}) }

// forwarder is client-go's port-forward.
type forwarder struct {
	t     testing.TB
	local map[uint16]uint16
	ended <-chan error
}

func startForwarder(t testing.TB, address string, tunnel bool, ports ...uint16) forwarder {
	t.Helper()
	transport := streamclient.SPDY
	if tunnel {
		transport = streamclient.Tunnel
	}
	f, err := streamclient.Forward(t.Context(), transport, address, ports...)
	check(t, err)
	return forwarder{t, f.LocalPorts, f.Ended}
}

func (f forwarder) dial(port uint16) *net.TCPConn {
	conn := must(net.DialTCP("tcp", nil, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(f.local[port])}))
	f.t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(testTimeout))
	return conn
}

// exchange sends a request, half-closes, and reads the reply to its end.
func exchange(conn *net.TCPConn, request []byte) ([]byte, error) {
	go func() {
		_, _ = conn.Write(request)
		_ = conn.CloseWrite()
	}()
	return io.ReadAll(conn)
}

func onSPDYAndTunnel(t *testing.T, test func(t *testing.T, tunnel bool)) {
	t.Parallel()
	for name, tunnel := range map[string]bool{"spdy": false, "tunnel": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, tunnel)
		})
	}
}

func TestForwardManyConnections(t *testing.T) {
	onSPDYAndTunnel(t, func(t *testing.T, tunnel bool) {
		pod := newPod(t)
		port := pod.listen(echo)
		f := startForwarder(t, pod.url(), tunnel, port)
		var wg sync.WaitGroup
		for i := range 20 {
			wg.Go(func() {
				request := noise(i * 100_003)[i:]
				if reply, err := exchange(f.dial(port), request); err != nil || string(reply) != string(request) {
					t.Errorf("got %d of %d bytes and %v", len(reply), len(request), err)
				}
			})
		}
		wg.Wait()
	})
}

func TestOneConnectionNeverHarmsItsNeighbours(t *testing.T) {
	onSPDYAndTunnel(t, func(t *testing.T, tunnel bool) {
		pod := newPod(t)
		sourceEnded := make(chan struct{})
		echoPort := pod.listen(echo)
		resets := pod.listen(func(conn *net.TCPConn) { _ = conn.SetLinger(0) })
		deaf := pod.listen(func(*net.TCPConn) { <-t.Context().Done() })
		early := pod.listen(func(conn *net.TCPConn) { _, _ = conn.Read(make([]byte, 1)); _, _ = io.WriteString(conn, "no") })
		late := pod.listen(func(conn *net.TCPConn) {
			n, _ := io.Copy(io.Discard, conn)
			time.Sleep(1500 * time.Millisecond)
			fmt.Fprint(conn, n)
		})
		source := pod.listen(func(conn *net.TCPConn) { _, _ = io.Copy(conn, zeros{}); close(sourceEnded) })
		f := startForwarder(t, pod.url(), tunnel, echoPort, refusedPort, resets, deaf, early, late, source)
		neighbour := f.dial(echoPort)

		isClosed := func(port uint16) {
			if reply, err := io.ReadAll(f.dial(port)); len(reply) > 0 || err != nil {
				t.Fatalf("got %q and %v", reply, err)
			}
		}
		uploadIsCut := func(port uint16) {
			if _, err := io.Copy(f.dial(port), zeros{}); !errors.Is(err, syscall.ECONNRESET) && !errors.Is(err, syscall.EPIPE) {
				t.Fatalf("the upload ended with %v", err)
			}
		}
		for name, trouble := range map[string]func(){
			"a refusal":        func() { isClosed(refusedPort) },
			"a reset":          func() { isClosed(resets) },
			"an unread upload": func() { uploadIsCut(deaf) },
			"an early reply":   func() { uploadIsCut(early) },
			"a half-close":     func() { sameBytes(t, must(exchange(f.dial(late), noise(1234))), []byte("1234")) },
			"an abandoned download": func() {
				conn := f.dial(source)
				must(io.CopyN(io.Discard, conn, 1<<20))
				conn.Close()
				await(t, sourceEnded, "the source to be cut off")
			},
		} {
			t.Log(name)
			trouble()
			must(io.WriteString(neighbour, name))
			reply := make([]byte, len(name))
			must(io.ReadFull(neighbour, reply))
			sameBytes(t, reply, []byte(name))
			sameBytes(t, must(exchange(f.dial(echoPort), []byte(name))), []byte(name))
		}
	})
}

func TestGonePodOrPanicEndsTheSession(t *testing.T) {
	onSPDYAndTunnel(t, func(t *testing.T, tunnel bool) {
		for _, port := range []uint16{gonePort, panicPort} {
			f := startForwarder(t, newPod(t).url(), tunnel, port)
			f.dial(port)
			wantError(t, await(t, f.ended, "the session to end"), "lost connection to pod")
		}
	})
}

func (c *rawSPDY) connect(requestID string, port uint16) (errorID, dataID spdy.StreamId) {
	headers := []string{"requestID", requestID, "port", strconv.Itoa(int(port))}
	return c.open("error", headers...), c.open("data", headers...)
}

func TestErrorStreamIsOnlyForAGonePod(t *testing.T) {
	t.Parallel()
	c := dialSPDY(t, newPod(t).url(), "portforward.k8s.io")
	if refused, _ := c.connect("", refusedPort); c.readToFin(refused) != "" {
		t.Error("a refusal was reported")
	}
	if gone, _ := c.connect("", gonePort); !strings.Contains(c.readToFin(gone), ErrPodGone.Error()) {
		t.Error("a gone pod was not reported")
	}
	must(io.Copy(io.Discard, c.socket))
}

func TestBadForwardStreamsAreReset(t *testing.T) {
	t.Parallel()
	pod := newPod(t)
	c := dialSPDY(t, pod.url(), "portforward.k8s.io")
	wantReset := func(what string, id spdy.StreamId) {
		t.Helper()
		if got := c.nextReset(); got != id {
			t.Fatalf("%s: stream %d was reset, want %d", what, got, id)
		}
	}
	wantReset("no port", c.open("data", "requestID", "1"))
	wantReset("large port", c.open("data", "requestID", "1", "port", "65536"))
	wantReset("unknown type", c.open("stdin", "requestID", "1", "port", "1"))
	lone := c.open("error", "requestID", "1", "port", "1")
	wantReset("repeated half", c.open("error", "requestID", "1", "port", "1"))
	wantReset("lone half", lone)

	c = dialSPDY(t, must(serve(t, testRuntime{}).PortForwardURL("p", nil)), "portforward.k8s.io")
	for i := range maxForwards {
		c.open("error", "requestID", strconv.Itoa(i), "port", "1")
	}
	wantReset("one too many", c.open("error", "requestID", "last", "port", "1"))
}

func TestHalfClosedConnectionIsBounded(t *testing.T) {
	t.Parallel()
	pod := newPod(t)
	silent := pod.listen(func(*net.TCPConn) { <-t.Context().Done() })
	s := serve(t, testRuntime{dial: pod.dial}, func(d *limits) { d.halfCloseTimeout = 50 * time.Millisecond })
	c := dialSPDY(t, must(s.PortForwardURL("p", nil)), "portforward.k8s.io")
	_, data := c.connect("1", silent)
	check(t, c.WriteFrame(&spdy.DataFrame{StreamId: data, Flags: spdy.DataFlagFin}))
	sameBytes(t, []byte(c.readToFin(data)), nil)

	endless := pod.listen(func(conn *net.TCPConn) {
		_, _ = io.Copy(io.Discard, conn)
		_, _ = io.Copy(conn, zeros{})
	})
	c = dialSPDY(t, pod.url(), "portforward.k8s.io")
	_, data = c.connect("1", endless)
	check(t, c.WriteFrame(&spdy.DataFrame{StreamId: data, Flags: spdy.DataFlagFin}))
	if n := len(c.readToFin(data)); n < 8<<20 || n > 8<<20+maxPayload {
		t.Fatalf("an endless reply was cut after %d bytes", n)
	}
}

func TestForwardOnWebSocketChannels(t *testing.T) {
	t.Parallel()
	pod := newPod(t)
	port := pod.listen(func(conn *net.TCPConn) { _, _ = io.CopyN(conn, conn, 4) })
	prefix := func(port uint16) string { return string(binary.LittleEndian.AppendUint16(nil, port)) }
	for _, protocol := range []string{"", "v4.channel.k8s.io", "v4.base64.channel.k8s.io"} {
		c := dialWebSocket(t, pod.url(int32(refusedPort), int32(port)), protocol)
		c.send(0, "for the refused port")
		c.send(2, "ping")
		want := [5]string{prefix(refusedPort), prefix(refusedPort) + "forward port 1 to pod p: connection refused", prefix(port) + "ping", prefix(port)}
		if got := c.readAll(); got != want {
			t.Errorf("%q: got %q, want %q", protocol, got, want)
		}
	}
	if code, _ := requestStatus(pod.url(), http.Header{"Connection": {"Upgrade"}, "Upgrade": {"websocket"}}); code != http.StatusBadRequest {
		t.Errorf("with no ports: got %d", code)
	}
}
