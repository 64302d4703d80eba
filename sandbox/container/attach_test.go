package container

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"crib/stream"
)

// pausingWriter takes a minute over its first Write.
type pausingWriter struct{ bytes.Buffer }

func (w *pausingWriter) Write(data []byte) (int, error) {
	if w.Len() == 0 {
		time.Sleep(time.Minute)
	}
	return w.Buffer.Write(data)
}

func TestHowLongAReplyIsAwaited(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		writes        int // the container writes that many bytes
		every, readAt time.Duration
		pause         bool
		want          int
		wantEnd       time.Duration
	}{
		"silence":            {wantEnd: replySilence},
		"a reply in pieces":  {writes: 2, every: 700 * ms, want: 2, wantEnd: 1400*ms + replySilence},
		"endless output":     {writes: 10, every: 700 * ms, want: 4, wantEnd: replyTimeout},
		"input read late":    {writes: 1, every: 1800 * ms, readAt: 1700 * ms, want: 1, wantEnd: 1800*ms + replySilence},
		"input never read":   {readAt: time.Hour, wantEnd: replyTimeout},
		"the client pausing": {writes: 10, every: 700 * ms, pause: true, want: 10, wantEnd: time.Minute + 1700*ms},
	} {
		synctest.Test(t, func(t *testing.T) {
			var got pausingWriter
			var out io.Writer = &got.Buffer
			if c.pause {
				out = &got
			}
			clients, began := newClients(), time.Now()
			client := clients.add(stream.Stdio{Stdout: out})
			go func() {
				for range c.writes {
					time.Sleep(c.every)
					clients.broadcast(stdout, []byte{0})
				}
			}()
			client.inputEnded <- replyTimeout
			err := client.send(nil, func() bool { return time.Since(began) < c.readAt })
			if end := time.Since(began); err != nil || got.Len() != c.want || end != c.wantEnd {
				t.Errorf("%s: got %d bytes in %v, and %v; want %d in %v", name, got.Len(), end, err, c.want, c.wantEnd)
			}
			time.Sleep(time.Hour) // for the writer to end
		})
	}
}

func TestALostClientDoesNotQueueOnAFullStdin(t *testing.T) {
	theirs, ours, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer closeAll(theirs, ours)
	p, turn, gone := &process{stdin: ours}, make(chan struct{}, 1), make(chan struct{})
	first := &sharedInput{stdin: inputWriter{process: p}, turn: turn}
	go func() { _, _ = first.Write(make([]byte, 2*maxPipeSize)) }()
	for !p.hasUnreadInput() {
		time.Sleep(time.Millisecond)
	}
	close(gone)
	second := &sharedInput{stdin: inputWriter{process: p}, turn: turn, gone: gone}
	if _, err := second.Write([]byte("x")); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
