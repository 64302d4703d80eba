package stream

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/moby/spdystream/spdy"
)

// rawExec is an exec with stdin and stdout whose client reads only when told to.
type rawExec struct {
	socket net.Conn
	write  func(stdin []byte) error
	status func() string
}

func onBothRawTransports(t *testing.T, test func(t *testing.T, start func(program, ...func(*limits)) rawExec)) {
	t.Parallel()
	streams := Streams{Stdin: true, Stdout: true}
	t.Run("spdy", func(t *testing.T) {
		t.Parallel()
		test(t, func(p program, adjust ...func(*limits)) rawExec {
			c := dialSPDY(t, execURL(t, p, streams, adjust...), v5)
			status, stdin, _ := c.open("error"), c.open("stdin"), c.open("stdout")
			for range 3 {
				c.read()
			}
			write := func(p []byte) error { return c.WriteFrame(&spdy.DataFrame{StreamId: stdin, Data: p}) }
			return rawExec{c.socket, write, func() string { return c.readToFin(status) }}
		})
	})
	t.Run("websocket", func(t *testing.T) {
		t.Parallel()
		test(t, func(p program, adjust ...func(*limits)) rawExec {
			c := dialWebSocket(t, execURL(t, p, streams, adjust...), v5)
			c.next()
			write := func(p []byte) error { return c.Write(t.Context(), websocket.MessageBinary, append([]byte{0}, p...)) }
			return rawExec{c.socket, write, func() string { return c.readAll()[errorChannel] }}
		})
	})
}

func TestVanishedClientIsNoticedBehindUnreadStdin(t *testing.T) {
	onBothRawTransports(t, func(t *testing.T, start func(program, ...func(*limits)) rawExec) {
		ended := make(chan struct{})
		c := start(func(ctx context.Context, _ Stdio) (int, error) {
			<-ctx.Done()
			close(ended)
			return 0, nil
		})
		go func() { _, _ = io.Copy(io.Discard, c.socket) }() // with nothing unread, Close sends a FIN and no reset
		check(t, c.socket.SetWriteDeadline(time.Now().Add(time.Second)))
		for block := make([]byte, 32<<10); c.write(block) == nil; {
			continue
		}
		c.socket.Close()
		await(t, ended, "the context to end")
	})
}

func TestPongsFlowWhileStdinIsBackedUp(t *testing.T) {
	t.Parallel()
	c := dialWebSocket(t, execURL(t, func(ctx context.Context, _ Stdio) (int, error) {
		<-ctx.Done()
		return 0, nil
	}, Streams{Stdin: true}), v5)
	c.next()
	c.CloseRead(t.Context())
	go func() { _ = c.Write(t.Context(), websocket.MessageBinary, make([]byte, 4*minBuffer)) }()
	for range 2 {
		await(t, c.pongs, "a pong")
	}
}

func TestStdinFlowsWhileStdoutIsBlocked(t *testing.T) {
	onBothRawTransports(t, func(t *testing.T, start func(program, ...func(*limits)) rawExec) {
		const size = 16 << 20
		read := make(chan error, 1)
		c := start(func(_ context.Context, stdio Stdio) (int, error) {
			go func() { _, _ = io.Copy(stdio.Stdout, zeros{}) }()
			time.Sleep(2 * probeInterval)
			_, err := io.CopyN(io.Discard, stdio.Stdin, size)
			read <- err
			return 0, err
		})
		for range size / (1 << 20) {
			check(t, c.write(make([]byte, 1<<20)))
		}
		check(t, await(t, read, "stdin"))
	})
}

func TestInputBeforeAHangUpIsDelivered(t *testing.T) {
	onBothRawTransports(t, func(t *testing.T, start func(program, ...func(*limits)) rawExec) {
		got := make(chan []byte, 1)
		c := start(func(_ context.Context, stdio Stdio) (int, error) {
			time.Sleep(50 * time.Millisecond)
			all, err := io.ReadAll(stdio.Stdin)
			got <- all
			return 0, err
		})
		check(t, c.write([]byte("last words")))
		c.socket.Close()
		sameBytes(t, await(t, got, "stdin"), []byte("last words"))
	})
}

// dropClient gives up on its client with a Write blocked, and reports that Write's end.
func dropClient(dropped chan<- struct{}, released chan<- error) program {
	return func(_ context.Context, stdio Stdio) (int, error) {
		progress := make(chan struct{}, 1)
		go func() {
			_, err := io.Copy(writerFunc(func(p []byte) (int, error) {
				notify(progress)
				return stdio.Stdout.Write(p)
			}), zeros{})
			released <- err
		}()
		for {
			select {
			case <-progress:
			case <-time.After(200 * time.Millisecond):
				close(dropped)
				return 0, errors.New("too slow")
			}
		}
	}
}

func TestDroppedClient(t *testing.T) {
	onBothRawTransports(t, func(t *testing.T, start func(program, ...func(*limits)) rawExec) {
		dropped, released := make(chan struct{}), make(chan error, 1)
		resumes := start(dropClient(dropped, released))
		await(t, dropped, "the drop")
		if status := resumes.status(); !strings.Contains(status, "too slow") {
			t.Errorf("a client that resumes got the status %q", status)
		}
		_ = await(t, released, "the Write to return")

		start(dropClient(make(chan struct{}), released), func(d *limits) { d.lingerTimeout = 10 * time.Millisecond })
		_ = await(t, released, "the Write to a client that never resumes to return")
	})
}

func TestMalformedFrameFailsItsSession(t *testing.T) {
	t.Parallel()
	for want, frame := range map[string][]byte{
		"version is 2":   {0x80, 2, 0, 6, 0, 0, 0, 4, 0, 0, 0, 1},
		"over the limit": {0x80, 3, 0, 1, 0, 0xff, 0xff, 0xff},
		"control frame":  {0x80, 3, 0, 99, 0, 0, 0, 0},
		"never opened":   {0, 0, 0, 99, 0, 0, 0, 0},
		"terminal size":  append(spdyDataHeader(5, 0, 2), "[]"...),
	} {
		c := dialSPDY(t, execURL(t, cat, Streams{Stdin: true, Stdout: true, TTY: true}), v5)
		status, _, _, _ := c.open("error"), c.open("stdin"), c.open("resize"), c.open("stdout")
		must(c.socket.Write(frame))
		if got := c.readToFin(status); !strings.Contains(got, "Failure") || !strings.Contains(got, want) {
			t.Errorf("got the status %s, want a failure with %q", got, want)
		}
	}

	c := dialWebSocket(t, execURL(t, cat, allStreams), "v4.base64.channel.k8s.io")
	check(t, c.Write(t.Context(), websocket.MessageText, []byte("0!!!!")))
	if got := c.readAll()[errorChannel]; !strings.Contains(got, "illegal base64") {
		t.Errorf("got the status %s", got)
	}
}

func TestStreamsThatNeverOpen(t *testing.T) {
	t.Parallel()
	c := dialSPDY(t, execURL(t, cat, allStreams, func(d *limits) { d.openTimeout = time.Second }), v5)
	if got := c.readToFin(c.open("error")); !strings.Contains(got, "did not open its streams") {
		t.Fatalf("got the status %s", got)
	}
}

type usage struct{ goroutines, descriptors, heapMiB int }

func measure() usage {
	runtime.GC()
	runtime.GC() // the second empties sync.Pool
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return usage{runtime.NumGoroutine(), len(must(os.ReadDir("/proc/self/fd"))), int(memory.HeapAlloc >> 20)}
}

// This test is not parallel, so it has the process to itself.
func TestManySessionsLeaveNothingBehind(t *testing.T) {
	const atOnce, rounds = 200, 10
	pod := newPod(t)
	port := pod.listen(echo)
	var arrived sync.WaitGroup
	s := serve(t, testRuntime{dial: pod.dial, program: func(ctx context.Context, stdio Stdio) (int, error) {
		arrived.Done()
		arrived.Wait()
		return cat(ctx, stdio)
	}})
	before := measure()

	for range rounds {
		arrived.Add(atOnce)
		var clients sync.WaitGroup
		for i := range atOnce {
			clients.Go(func() {
				e := overWebSocket
				if i%4 == 0 { // fewer, since each end of SPDY sets up a megabyte of zlib
					e = overSPDY
				}
				var stdout bytes.Buffer
				address := must(s.ExecURL("c", []string{"cat"}, Streams{Stdin: true, Stdout: true}))
				if err := e.stream(t.Context(), address, options{Stdin: strings.NewReader("hello"), Stdout: &stdout}); err != nil || stdout.String() != "hello" {
					t.Errorf("%v: got %q and %v", e, &stdout, err)
				}
			})
		}
		clients.Wait()

		// These vanish with connections open, and with half a pair.
		forward := dialSPDY(t, must(s.PortForwardURL("p", nil)), "portforward.k8s.io")
		forward.connect("1", port)
		forward.open("error", "requestID", "2", "port", "1")
		forward.read()
		forward.socket.Close()
		legacy := dialWebSocket(t, must(s.PortForwardURL("p", []int32{int32(port)})), "")
		legacy.next()
		check(t, legacy.CloseNow())
	}

	var after usage
	defer func() { t.Logf("before %+v, after %+v", before, after) }()
	eventually(t, "everything to be freed", func() bool {
		after = measure()
		return after.goroutines <= before.goroutines && after.descriptors <= before.descriptors && after.heapMiB <= before.heapMiB+16
	})
}
