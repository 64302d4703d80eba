package stream

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/url"
	"os"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/transport/spdy"
)

// testTimeout bounds every wait of a test. Only a failing test reaches it.
const testTimeout = 30 * time.Second

const v5 = "v5.channel.k8s.io"

var allStreams = Streams{Stdin: true, Stdout: true, Stderr: true}

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	os.Exit(m.Run())
}

// program stands for a container's process.
type program func(ctx context.Context, stdio Stdio) (int, error)

func cat(_ context.Context, stdio Stdio) (int, error) {
	_, err := io.Copy(stdio.Stdout, stdio.Stdin)
	return 0, err
}

// testRuntime runs one program. Its pod's ports are those of the test's own listeners.
type testRuntime struct {
	program program
	dial    func(port uint16) (*net.TCPConn, error)
}

func (r testRuntime) Exec(ctx context.Context, _ string, _ []string, stdio Stdio) (int, error) {
	return r.program(ctx, stdio)
}

func (r testRuntime) Attach(ctx context.Context, _ string, stdio Stdio) error {
	_, err := r.program(ctx, stdio)
	return err
}

func (r testRuntime) Dial(_ context.Context, _ string, port uint16) (*net.TCPConn, error) {
	return r.dial(port)
}

func listen(t testing.TB) *net.TCPListener {
	t.Helper()
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

func serve(t testing.TB, runtime Runtime, adjust ...func(*limits)) *Server {
	t.Helper()
	l := listen(t)
	s := NewServer(runtime, "http://"+l.Addr().String())
	for _, f := range adjust {
		f(&s.limits)
	}
	go func() { _ = s.Serve(l) }()
	return s
}

func execURL(t testing.TB, p program, streams Streams, adjust ...func(*limits)) string {
	t.Helper()
	return must(serve(t, testRuntime{program: p}, adjust...).ExecURL("c", []string{"program"}, streams))
}

// executor is one way for client-go to exec or attach.
type executor struct {
	websocket bool
	protocol  string
}

var (
	overSPDY      = executor{protocol: v5}
	overWebSocket = executor{websocket: true, protocol: v5}
)

func (e executor) String() string {
	if e.websocket {
		return "websocket " + e.protocol
	}
	return "spdy " + e.protocol
}

func (e executor) stream(ctx context.Context, address string, options remotecommand.StreamOptions) error {
	ctx, cancel := context.WithTimeout(ctx, testTimeout)
	defer cancel()
	if e.websocket {
		return must(remotecommand.NewWebSocketExecutorForProtocols(&rest.Config{}, "GET", address, e.protocol)).StreamWithContext(ctx, options)
	}
	transport, upgrader, err := spdy.RoundTripperFor(&rest.Config{})
	if err != nil {
		return err
	}
	return must(remotecommand.NewSPDYExecutorForProtocols(transport, upgrader, "POST", must(url.Parse(address)), e.protocol)).StreamWithContext(ctx, options)
}

func onBothTransports(t *testing.T, test func(*testing.T, executor)) {
	t.Parallel()
	for _, e := range []executor{overSPDY, overWebSocket} {
		t.Run(e.String(), func(t *testing.T) {
			t.Parallel()
			test(t, e)
		})
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must is for set-up that cannot fail in a working environment.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func await[T any](t testing.TB, c <-chan T, what string) T {
	t.Helper()
	select {
	case value := <-c:
		return value
	case <-time.After(testTimeout):
		t.Fatalf("still waiting for %s", what)
		panic("unreachable")
	}
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(testTimeout); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

func noise(n int) []byte {
	p := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(p)
	return p
}

func sameBytes(t testing.TB, got, want []byte) {
	t.Helper()
	if !bytes.Equal(got, want) {
		t.Fatalf("got %d bytes %.20q, want %d bytes %.20q", len(got), got, len(want), want)
	}
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

type writerFunc func(p []byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
