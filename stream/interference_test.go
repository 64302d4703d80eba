package stream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/moby/spdystream/spdy"
)

func TestRefusedTransportLeavesTheTokenForTheOther(t *testing.T) {
	onBothTransports(t, func(t *testing.T, e executor) {
		s, events := observed(t, testRuntime{program: cat})
		s.hooks.Interfere = func(transport string) (i Interference) {
			if (transport == WebSocket) == e.websocket {
				i.Refuse = "not today"
			}
			return i
		}
		address := must(s.ExecURL("c", []string{"cat"}, Streams{Stdin: true, Stdout: true}))
		var out bytes.Buffer
		wantError(t, e.stream(t.Context(), address, options{Stdin: strings.NewReader("hi"), Stdout: &out}), "not today")
		events.inOrder(t, fmt.Sprint("answer ", http.StatusForbidden, " not today"))
		check(t, executor{!e.websocket, v5}.stream(t.Context(), address, options{Stdin: strings.NewReader("hi"), Stdout: &out}))
		sameBytes(t, out.Bytes(), []byte("hi"))
	})
}

func TestCutIsExactAndCountsBothDirections(t *testing.T) {
	t.Parallel()
	const limit = 300_001
	s, events := observed(t, testRuntime{program: func(_ context.Context, stdio Stdio) (int, error) {
		_, _ = io.Copy(io.Discard, stdio.Stdin)
		_, err := io.Copy(stdio.Stdout, zeros{})
		return 0, err
	}})
	s.hooks.Interfere = func(string) Interference { return Interference{CutAfter: limit} }
	c := dialSPDY(t, must(s.ExecURL("c", []string{"x"}, Streams{Stdin: true, Stdout: true})), v5)
	var sent bytes.Buffer
	c.Framer = must(spdy.NewFramer(io.MultiWriter(c.socket, &sent), nil))
	c.open("error")
	c.open("stdout")
	check(t, c.WriteFrame(&spdy.DataFrame{StreamId: c.open("stdin"), Flags: spdy.DataFlagFin, Data: noise(1000)}))
	if received := len(must(io.ReadAll(c.socket))); sent.Len()+received != limit {
		t.Errorf("the cut came after %d bytes up and %d down, want %d in all", sent.Len(), received, limit)
	}
	c.socket.Close()
	events.inOrder(t, "ended "+errCut.Error())
	if strings.Contains(events.String(), "status") {
		t.Errorf("a status was observed that was never sent:\n%s", events)
	}
}

func TestCutUploadIsNotTheEndOfStdin(t *testing.T) {
	onBothTransports(t, func(t *testing.T, e executor) {
		ended := make(chan error, 1)
		s, events := observed(t, testRuntime{program: func(_ context.Context, stdio Stdio) (int, error) {
			_, err := io.Copy(io.Discard, stdio.Stdin)
			ended <- err
			return 0, err
		}})
		s.hooks.Interfere = func(string) Interference { return Interference{CutAfter: 50_000} }
		address := must(s.ExecURL("c", []string{"x"}, Streams{Stdin: true, Stdout: true}))
		err := e.stream(t.Context(), address, options{Stdin: bytes.NewReader(noise(100_000)), Stdout: io.Discard})
		if e.websocket && err == nil || errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the client got %v", err)
		}
		if await(t, ended, "the end of stdin") == nil {
			t.Error("stdin ended as if it were whole")
		}
		events.inOrder(t, "ended "+errCut.Error())
	})
}

func TestThrottleSlowsEachDirection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // on a fake clock
		data := noise(10_000)
		var down bytes.Buffer
		in, out := Interference{BytesPerSecond: 1000}.wrap(unobserved(), bytes.NewReader(data), &down)
		for _, pass := range []func() []byte{
			func() []byte { return must(io.ReadAll(in)) },
			func() []byte { must(out.Write(data)); return down.Bytes() },
		} {
			start := time.Now()
			sameBytes(t, pass(), data)
			if took := time.Since(start); took.Round(time.Second/5) != 10*time.Second {
				t.Errorf("10,000 bytes at 1,000 a second took %v", took)
			}
		}
	})
}

func TestThrottledSessionLosesNothing(t *testing.T) {
	onBothTransports(t, func(t *testing.T, e executor) {
		s, _ := observed(t, testRuntime{program: cat})
		s.hooks.Interfere = func(string) Interference { return Interference{BytesPerSecond: 200_000} }
		var out bytes.Buffer
		address := must(s.ExecURL("c", []string{"cat"}, Streams{Stdin: true, Stdout: true}))
		check(t, e.stream(t.Context(), address, options{Stdin: bytes.NewReader(noise(50_000)), Stdout: &out}))
		sameBytes(t, out.Bytes(), noise(50_000))
	})
}
