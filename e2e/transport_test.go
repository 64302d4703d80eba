//go:build e2e

package e2e

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/util/exec"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/internal/streamclient"
)

type streams = remotecommand.StreamOptions

// streamer is a sandbox, reached with client-go on one transport.
type streamer struct {
	*sandbox
	transport string // as crictl names it
}

func onBothTransports(t *testing.T, test func(t *testing.T, s streamer)) {
	t.Parallel()
	for _, transport := range []string{"spdy", "websocket"} {
		t.Run(transport, func(t *testing.T) { test(t, streamer{up(t), transport}) })
	}
}

// session is an exec or attach under way.
type session struct {
	t      testing.TB
	hangUp func()
	done   chan error
}

func (s streamer) open(address string, options streams) session {
	s.t.Helper()
	executor, err := remotecommand.NewSPDYExecutor(&rest.Config{}, http.MethodPost, must(url.Parse(address))(s.t))
	if s.transport == "websocket" {
		executor, err = remotecommand.NewWebSocketExecutor(&rest.Config{}, http.MethodGet, address)
	}
	check(s.t, err)
	ctx, hangUp := context.WithCancel(s.ctx)
	done := make(chan error, 1)
	go func() {
		defer hangUp()
		done <- executor.StreamWithContext(ctx, options)
	}()
	return session{s.t, hangUp, done}
}

func (s *sandbox) execURL(id, script string, o streams) string {
	s.t.Helper()
	return must(s.Exec(s.ctx, &cri.ExecRequest{
		ContainerId: id, Cmd: []string{"sh", "-c", script}, Stdin: o.Stdin != nil, Stdout: o.Stdout != nil, Stderr: o.Stderr != nil, Tty: o.Tty,
	}))(s.t).GetUrl()
}

func (s streamer) exec(id, script string, o streams) session {
	s.t.Helper()
	return s.open(s.execURL(id, script, o), o)
}

func (s streamer) attach(id string, o streams) session {
	s.t.Helper()
	return s.open(must(s.Attach(s.ctx, &cri.AttachRequest{
		ContainerId: id, Stdin: o.Stdin != nil, Stdout: o.Stdout != nil, Stderr: o.Stderr != nil, Tty: o.Tty,
	}))(s.t).GetUrl(), o)
}

func (s session) wait() error {
	s.t.Helper()
	select {
	case err := <-s.done:
		return err
	case <-time.After(testTimeout):
		s.t.Fatal("the session has not ended")
		return nil
	}
}

func (s session) code() int {
	s.t.Helper()
	err := s.wait()
	if exit, ok := errors.AsType[exec.CodeExitError](err); ok {
		return exit.Code
	}
	check(s.t, err)
	return 0
}

// forwarder is a port-forward session to port 80.
type forwarder struct {
	t       testing.TB
	address string
	ended   <-chan error
}

func (s streamer) forward(pod string) forwarder {
	t := s.t
	t.Helper()
	address := must(s.PortForward(s.ctx, &cri.PortForwardRequest{PodSandboxId: pod}))(t).GetUrl()
	transport := streamclient.SPDY
	if s.transport == "websocket" {
		transport = streamclient.Tunnel
	}
	f := must(streamclient.Forward(s.ctx, transport, address, 80))(t)
	return forwarder{t, f.Address(80), f.Ended}
}

// dial sends the line that tells the workload's server what to do.
func (f forwarder) dial(line string) *net.TCPConn {
	f.t.Helper()
	conn := must(net.Dial("tcp", f.address))(f.t)
	f.t.Cleanup(func() { conn.Close() })
	check(f.t, conn.SetDeadline(time.Now().Add(testTimeout)))
	must(fmt.Fprintln(conn, line))(f.t)
	return conn.(*net.TCPConn)
}

// noise is what "workload noise" writes.
func noise(size int64) io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{}), size) }

// digest sums what is written to it, after calling first, if set, which may block.
type digest struct {
	first func()
	once  sync.Once
	mu    sync.Mutex
	hash  hash.Hash
	size  int64
}

func (d *digest) Write(data []byte) (int, error) {
	d.once.Do(func() {
		if d.first != nil {
			d.first()
		}
	})
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.hash == nil {
		d.hash = sha256.New()
	}
	d.size += int64(len(data))
	return d.hash.Write(data)
}

func (d *digest) String() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.hash == nil {
		return "nothing"
	}
	return fmt.Sprintf("%x (%d bytes)", d.hash.Sum(nil), d.size)
}

func digestOf(r io.Reader) string {
	var d digest
	_, _ = io.Copy(&d, r)
	return d.String()
}

// keyboard is stdin that a test types into, and that stays open until it is closed.
func keyboard(t testing.TB) (io.Reader, io.WriteCloser) {
	r, w := io.Pipe()
	t.Cleanup(func() { w.Close() })
	return r, w
}

// sleepers counts the container's "sleep 777" processes.
func (s *sandbox) sleepers(id string) string {
	s.t.Helper()
	return s.sh(id, "ps -o args | grep -c '^sleep 777' || true")
}

func (s *sandbox) awaitSleepers(id, count string, limit time.Duration) {
	s.t.Helper()
	within(s.t, limit, count+" sleepers", func() bool { return s.sleepers(id) == count })
}
