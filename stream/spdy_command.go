package stream

import (
	"fmt"
	"net/http"
	"slices"
	"sync"

	"github.com/moby/spdystream/spdy"
)

// streamTypes holds the value of each channel's streamType header.
var streamTypes = [...]string{
	stdinChannel: "stdin", stdoutChannel: "stdout", stderrChannel: "stderr",
	errorChannel: "error", resizeChannel: "resize",
}

// spdyCommand carries an exec or attach with one SPDY stream for each channel.
type spdyCommand struct {
	conn    *spdyConn
	command *command
	missing []channel // those that must be opened before the command starts

	mu       sync.Mutex
	ids      [len(streamTypes)]spdy.StreamId // zero until opened; only the reader writes
	finished bool
}

func (t *spdyCommand) receive(c *command) error {
	t.command = c
	for ch, wanted := range [...]bool{
		stdinChannel: c.streams.Stdin, stdoutChannel: c.streams.Stdout, stderrChannel: c.streams.Stderr,
		errorChannel: true, resizeChannel: c.resizable(),
	} {
		if wanted {
			t.missing = append(t.missing, channel(ch))
		}
	}
	return t.conn.receive(t)
}

func (t *spdyCommand) onOpen(id spdy.StreamId, headers http.Header) error {
	streamType := headers.Get("streamType")
	ch := slices.Index(streamTypes[:], streamType)
	if ch < 0 || t.ids[ch] != 0 {
		t.conn.reset(id, spdy.RefusedStream)
		return fmt.Errorf("open SPDY stream %d: its streamType %q is unknown or already open", id, streamType)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ids[ch] = id
	t.conn.accept(id)

	if t.finished { // a stream that the RPC did not ask for can be opened after the command has ended
		t.conn.link.enqueue(t.conn.fin(id, nil))
	}
	if i := slices.Index(t.missing, channel(ch)); i >= 0 {
		t.missing = slices.Delete(t.missing, i, i+1)
		if len(t.missing) == 0 {
			close(t.command.opened)
		}
	}
	return nil
}

func (t *spdyCommand) onData(id spdy.StreamId, p []byte) error {
	return t.command.input(channel(slices.Index(t.ids[:], id)), p)
}

func (t *spdyCommand) onFin(id spdy.StreamId) {
	if id == t.ids[stdinChannel] {
		t.command.stdin.end()
	}
}

// onReset treats a reset of the error stream or of stdin as a hang-up: client-go sends those
// when it is cancelled. It ignores other resets, and the client drops the output that it does not want.
func (t *spdyCommand) onReset(id spdy.StreamId) error {
	if id == t.ids[errorChannel] || id == t.ids[stdinChannel] {
		return errClientGone
	}
	return nil
}

func (t *spdyCommand) write(ch channel, p []byte) error {
	// A wanted stream's id was set before the command started, and never changes.
	return t.conn.write(t.ids[ch], p)
}

func (t *spdyCommand) finish(status []byte) {
	t.mu.Lock()
	ids := t.ids
	t.finished = true
	t.mu.Unlock()
	// The status goes first: a v1 client leaves as soon as the output ends.
	var frames [][]byte
	if id := ids[errorChannel]; id != 0 {
		frames = append(frames, t.conn.fin(id, status))
	}
	for ch, id := range ids {
		if id != 0 && channel(ch) != errorChannel {
			frames = append(frames, t.conn.fin(id, nil))
		}
	}
	_ = t.conn.link.send(frames...)
}
