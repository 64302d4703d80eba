package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/internal/streamclient"
)

const (
	viaSPDY          = "spdy"
	viaWebSocket     = "ws"
	streamClientName = "stream-client"
	streamBytes      = 128 << 20
	podPort          = 8080
)

// A streamJob is the input of the stream client. That is a process of its own, because
// containerd's stream URLs work only in its network namespace, where a kubelet would be.
type streamJob struct{ Runtime, Endpoint, Pod, Container, Server, Pattern string }

func (t *turn) streams() {
	p := t.warmUp("/load", "serve", fmt.Sprint("127.0.0.1:", podPort))
	t.awaitLog(p.log("main"), "listening")
	t.runStreamClient(streamJob{Endpoint: t.endpoint, Pod: p.id, Container: p.container})
}

func (t *turn) floorStreams() {
	t.runStreamClient(streamJob{Pod: floor, Container: floor, Server: t.server})
}

func (t *turn) runStreamClient(job streamJob) {
	job.Runtime, job.Pattern = t.runtime, t.pattern.String()
	args := []string{binDir + "/bench", streamClientName}
	if t.runtime == containerd {
		nsenter := []string{"nsenter", "--user", "--net", "--preserve-credentials", "--target", fmt.Sprint(t.peerInit())}
		args = slices.Concat(nsenter, args)
	}
	cmd := exec.CommandContext(t.ctx, args[0], args[1:]...)
	cmd.Stdin = bytes.NewReader(must(json.Marshal(job)))
	var taken samples
	check(json.Unmarshal(output(cmd), &taken))
	for name, values := range taken {
		t.samples[name] = append(t.samples[name], values...)
	}
}

func streamClient(ctx context.Context) {
	var job streamJob
	check(json.NewDecoder(os.Stdin).Decode(&job))
	t := &turn{bench: &bench{pattern: regexp.MustCompile(job.Pattern)}, ctx: ctx, samples: samples{}}
	if job.Runtime == floor {
		t.RuntimeServiceClient = newIdleRuntime(job.Server)
	} else {
		t.RuntimeServiceClient = cri.NewRuntimeServiceClient(dial(job.Endpoint))
	}
	transports := []string{viaSPDY}
	if job.Runtime == crib || job.Runtime == floor {
		transports = append(transports, viaWebSocket)
	}
	for _, transport := range transports {
		s := streamer{t, job, transport}
		s.execs()
		s.keystrokes()
		s.forwards()
	}
	check(json.NewEncoder(os.Stdout).Encode(t.samples))
}

// A streamer is client-go on one transport.
type streamer struct {
	*turn
	job       streamJob
	transport string
}

func (s streamer) named(measure string) string { return measure + "-" + s.transport }

func (s streamer) exec(o remotecommand.StreamOptions, command ...string) {
	address := must(s.Exec(s.ctx, &cri.ExecRequest{
		ContainerId: s.job.Container, Cmd: command, Stdin: o.Stdin != nil, Stdout: true, Tty: o.Tty,
	})).GetUrl()
	var executor remotecommand.Executor
	if s.transport == viaWebSocket {
		executor = must(remotecommand.NewWebSocketExecutor(&rest.Config{}, http.MethodGet, address))
	} else {
		executor = must(remotecommand.NewSPDYExecutor(&rest.Config{}, http.MethodPost, must(url.Parse(address))))
	}
	check(executor.StreamWithContext(s.ctx, o))
}

func (s streamer) execs() {
	s.repeat(s.named("exec"), 20, func() float64 {
		return timed(func() { s.exec(remotecommand.StreamOptions{Stdout: io.Discard}, "true") })
	})
	s.repeat(s.named("stdout"), 2, func() float64 {
		return rate(streamBytes, func() {
			var got counter
			s.exec(remotecommand.StreamOptions{Stdout: &got}, "/load", "source", fmt.Sprint(streamBytes))
			expect(got == streamBytes, "stdout gave %d bytes of %d", got, streamBytes)
		})
	})
	s.repeat(s.named("stdin"), 2, func() float64 {
		return rate(streamBytes, func() {
			var reply strings.Builder
			options := remotecommand.StreamOptions{Stdin: filler(streamBytes), Stdout: &reply}
			s.exec(options, "/load", "sink", fmt.Sprint(streamBytes))
			expect(reply.String() == "ok\n", "the sink said %q", &reply)
		})
	})
}

// keystrokes types at a terminal, whose driver does the echoing.
func (s streamer) keystrokes() {
	if !s.wants(s.named("keystroke")) {
		return
	}
	stdin, keyboard := io.Pipe()
	screen, stdout := io.Pipe()
	go func() {
		err := try(func() { s.exec(remotecommand.StreamOptions{Stdin: stdin, Stdout: stdout, Tty: true}, "cat") })
		stdin.CloseWithError(err)
		stdout.CloseWithError(err)
	}()
	s.repeat(s.named("keystroke"), 300, func() float64 {
		return timed(func() {
			must(io.WriteString(keyboard, "k"))
			must(io.ReadFull(screen, make([]byte, 1)))
		})
	})
	must(io.WriteString(keyboard, "\n\x04"))
	keyboard.Close()
	must(io.Copy(io.Discard, screen))
}

func (s streamer) forwards() {
	if !s.wants(s.named("forward-down"), s.named("forward-up"), s.named("forward-connect")) {
		return
	}
	ctx, stop := context.WithCancel(s.ctx)
	defer stop()
	address := s.forward(ctx)
	ask := func(command string, n int, send, receive int64) {
		conn := must(net.Dial("tcp", address))
		defer conn.Close()
		must(fmt.Fprintln(conn, command, n))
		must(io.Copy(conn, filler(send)))
		must(io.CopyN(new(counter), conn, receive))
	}
	s.repeat(s.named("forward-down"), 2, func() float64 {
		return rate(streamBytes, func() { ask("source", streamBytes, 0, streamBytes) })
	})
	s.repeat(s.named("forward-up"), 2, func() float64 {
		return rate(streamBytes, func() { ask("sink", streamBytes, streamBytes, int64(len("ok\n"))) })
	})
	s.repeat(s.named("forward-connect"), 100, func() float64 { return timed(func() { ask("source", 1, 0, 1) }) })
}

// forward returns a local address that leads to the pod's server until ctx ends.
func (s streamer) forward(ctx context.Context) string {
	address := must(s.PortForward(ctx, &cri.PortForwardRequest{PodSandboxId: s.job.Pod})).GetUrl()
	transport := streamclient.SPDY
	if s.transport == viaWebSocket {
		transport = streamclient.Tunnel
	}
	return must(streamclient.Forward(ctx, transport, address, podPort)).Address(podPort)
}

type counter int

func (c *counter) Write(data []byte) (int, error) {
	*c += counter(len(data))
	return len(data), nil
}

// filler yields n bytes at no cost, by leaving the buffer as it is.
func filler(n int64) io.Reader { return io.LimitReader(endless{}, n) }

type endless struct{}

func (endless) Read(data []byte) (int, error) { return len(data), nil }
