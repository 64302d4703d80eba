package stream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/util/exec"
)

type options = remotecommand.StreamOptions

func wantExit(t *testing.T, err error, code int) {
	t.Helper()
	if exit, ok := errors.AsType[exec.CodeExitError](err); !ok || exit.Code != code {
		t.Fatalf("got %v, want exit code %d", err, code)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an error with %q", err, text)
	}
}

func TestExecWithClientGo(t *testing.T) {
	t.Parallel()
	input := noise(3<<20 + 1)
	for _, e := range []executor{
		overWebSocket, overSPDY,
		{protocol: "v4.channel.k8s.io"},
		{protocol: "v3.channel.k8s.io"},
		{protocol: "v2.channel.k8s.io"},
	} {
		for _, code := range []int{0, 137} {
			t.Run(fmt.Sprint(e, " exit ", code), func(t *testing.T) {
				address := execURL(t, func(_ context.Context, stdio Stdio) (int, error) {
					all, readErr := io.ReadAll(stdio.Stdin)
					_, outErr := stdio.Stdout.Write(all)
					_, errErr := io.WriteString(stdio.Stderr, "warning")
					return code, errors.Join(readErr, outErr, errErr)
				}, allStreams)
				var stdout, stderr bytes.Buffer
				err := e.stream(t.Context(), address, options{Stdin: bytes.NewReader(input), Stdout: &stdout, Stderr: &stderr})
				switch {
				case code == 0:
					check(t, err)
				case e.protocol >= "v4":
					wantExit(t, err, code)
				default:
					wantError(t, err, "exit code 137")
				}
				sameBytes(t, stdout.Bytes(), input)
				sameBytes(t, stderr.Bytes(), []byte("warning"))
			})
		}
	}
}

// greet answers three bytes of stdin, for the protocols that cannot end it.
func greet(code int) program {
	return func(_ context.Context, stdio Stdio) (int, error) {
		name := make([]byte, 3)
		_, err := io.ReadFull(stdio.Stdin, name)
		fmt.Fprintf(stdio.Stdout, "hello %s at %v", name, stdio.Size)
		return code, err
	}
}

func TestExecOnFirstSPDYVersion(t *testing.T) {
	t.Parallel()
	var stdout bytes.Buffer
	address := execURL(t, greet(0), Streams{Stdin: true, Stdout: true, TTY: true})
	check(t, executor{protocol: "channel.k8s.io"}.stream(t.Context(), address, options{Stdin: strings.NewReader("Ada"), Stdout: &stdout, Tty: true}))
	sameBytes(t, stdout.Bytes(), []byte("hello Ada at {0 0}"))
}

func TestExecOnEveryWebSocketProtocol(t *testing.T) {
	t.Parallel()
	const (
		success = `{"metadata":{},"status":"Success"}`
		text    = "command terminated with non-zero exit code 42"
		failure = `{"metadata":{},"status":"Failure","message":"` + text + `","reason":"NonZeroExitCode","details":{"causes":[{"reason":"ExitCode","message":"42"}]}}`
	)
	for protocol, statuses := range map[string][2]string{
		"": {"", text}, "channel.k8s.io": {"", text}, "base64.channel.k8s.io": {"", text},
		"v4.channel.k8s.io": {success, failure}, "v4.base64.channel.k8s.io": {success, failure}, v5: {success, failure},
	} {
		for i, code := range []int{0, 42} {
			t.Run(fmt.Sprint(protocol, " exit ", code), func(t *testing.T) {
				c := dialWebSocket(t, execURL(t, greet(code), Streams{Stdin: true, Stdout: true, TTY: true}, waitForSize), protocol)
				if ch, p, _ := c.next(); ch != stdoutChannel || p != "" {
					t.Fatalf("opened with %q on channel %d", p, ch)
				}
				c.send(stdinChannel, "A")
				c.send(9, "for no channel")
				c.send(stdinChannel, "")
				c.send(resizeChannel, `{"Width":80,`)
				c.send(resizeChannel, `"Height":24}`)
				c.send(stdinChannel, "da")
				want := [5]string{stdoutChannel: "hello Ada at {80 24}", errorChannel: statuses[i]}
				if got := c.readAll(); got != want {
					t.Fatalf("got %q, want %q", got, want)
				}
			})
		}
	}
}

// waitForSize keeps a busy machine from passing for a client without a size.
func waitForSize(d *limits) { d.firstSizeTimeout = testTimeout }

type sizeQueue chan remotecommand.TerminalSize

func (q sizeQueue) Next() *remotecommand.TerminalSize {
	if size, ok := <-q; ok {
		return &size
	}
	return nil
}

func TestTerminalSizes(t *testing.T) {
	onBothTransports(t, func(t *testing.T, e executor) {
		sizes := make(sizeQueue, 1)
		defer close(sizes)
		sizes <- remotecommand.TerminalSize{Width: 80, Height: 24}
		address := execURL(t, func(_ context.Context, stdio Stdio) (int, error) {
			sizes <- remotecommand.TerminalSize{Width: 132, Height: 50}
			_, err := fmt.Fprint(stdio.Stdout, stdio.Size, <-stdio.Resize, stdio.Stdin, stdio.Stderr)
			return 0, err
		}, Streams{Stdout: true, TTY: true}, waitForSize)
		var stdout bytes.Buffer
		check(t, e.stream(t.Context(), address, options{Stdout: &stdout, Tty: true, TerminalSizeQueue: sizes}))
		sameBytes(t, stdout.Bytes(), []byte("{80 24} {132 50} <nil> <nil>"))

		stdout.Reset()
		address = execURL(t, greet(0), Streams{Stdin: true, Stdout: true, TTY: true})
		check(t, e.stream(t.Context(), address, options{Stdin: strings.NewReader("Ada"), Stdout: &stdout, Tty: true}))
		sameBytes(t, stdout.Bytes(), []byte("hello Ada at {0 0}"))
	})
}

func TestFailuresReachTheClient(t *testing.T) {
	onBothTransports(t, func(t *testing.T, e executor) {
		for want, p := range map[string]program{
			"no such file":         func(context.Context, Stdio) (int, error) { return 0, errors.New("no such file") },
			"internal error: oops": func(context.Context, Stdio) (int, error) { panic("oops") },
		} {
			s := serve(t, testRuntime{program: p})
			wantError(t, e.stream(t.Context(), must(s.ExecURL("c", []string{"x"}, Streams{Stdout: true})), options{Stdout: io.Discard}), want)
			wantError(t, e.stream(t.Context(), must(s.AttachURL("c", Streams{Stderr: true})), options{Stderr: io.Discard}), want)
		}
	})
}

func TestExitWithStdinUnread(t *testing.T) {
	onBothTransports(t, func(t *testing.T, e executor) {
		output := noise(1 << 20)
		address := execURL(t, func(_ context.Context, stdio Stdio) (int, error) {
			time.Sleep(3 * probeInterval) // stdin backs up, and the client must tolerate the probes
			_, err := stdio.Stdout.Write(output)
			return 3, err
		}, Streams{Stdin: true, Stdout: true})
		var stdout bytes.Buffer
		wantExit(t, e.stream(t.Context(), address, options{Stdin: zeros{}, Stdout: &stdout}), 3)
		sameBytes(t, stdout.Bytes(), output)
	})
}

// The pause outlasts a ping, sent after 5 s, and the 5 s that the WebSocket library
// gives a pong. The small output is all written during the pause; the large one blocks.
func TestPausedReaderGetsEverything(t *testing.T) {
	t.Parallel()
	var wg sync.WaitGroup
	for _, e := range []executor{overSPDY, overWebSocket} {
		for _, size := range []int{100 << 10, 32 << 20} {
			wg.Go(func() {
				address := execURL(t, func(_ context.Context, stdio Stdio) (int, error) {
					_, err := io.CopyN(stdio.Stdout, zeros{}, int64(size))
					return 7, err
				}, Streams{Stdout: true})
				got := 0
				err := e.stream(t.Context(), address, options{Stdout: writerFunc(func(p []byte) (int, error) {
					if got == 0 {
						time.Sleep(10500 * time.Millisecond)
					}
					got += len(p)
					return len(p), nil
				})})
				if exit, _ := errors.AsType[exec.CodeExitError](err); exit.Code != 7 || got != size {
					t.Errorf("%v: got %d of %d bytes and %v", e, got, size, err)
				}
			})
		}
	}
	wg.Wait()
}

func TestCancelledClientIsNotTheEndOfStdin(t *testing.T) {
	onBothTransports(t, func(t *testing.T, e executor) {
		ctx, cancel := context.WithCancel(t.Context())
		stdinErr := make(chan error, 1)
		address := execURL(t, func(ctx context.Context, stdio Stdio) (int, error) {
			_, _ = stdio.Stdin.Read(make([]byte, 1))
			cancel()
			_, err := stdio.Stdin.Read(make([]byte, 1))
			<-ctx.Done()
			stdinErr <- err
			return 0, nil
		}, Streams{Stdin: true})
		silent, keyboard := io.Pipe()
		defer keyboard.Close()
		wantError(t, e.stream(ctx, address, options{Stdin: io.MultiReader(strings.NewReader("x"), silent)}), "canceled")
		if err := await(t, stdinErr, "the session to end"); err == nil || errors.Is(err, io.EOF) {
			t.Fatalf("stdin returned %v", err)
		}
	})
}
