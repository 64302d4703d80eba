package stream

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/coder/websocket"
)

// closeSignal, followed by a channel, is how a v5 client ends its input on it.
const closeSignal = 0xff

// channels multiplexes a WebSocket: a message's first byte is its channel. In the
// base64 protocols that byte counts from '0', and the rest is encoded.
type channels struct {
	ws     *wsConn
	base64 bool
}

// receive passes on each message's payload, in pieces, until the connection ends.
func (c channels) receive(input func(ch channel, p []byte) error) error {
	buffer := make([]byte, 64<<10)
	for {
		if err := c.ws.next(); err != nil {
			return err
		}
		if err := c.receiveMessage(buffer, input); !errors.Is(err, io.EOF) {
			return fmt.Errorf("read WebSocket message: %w", err)
		}
	}
}

// receiveMessage returns io.EOF at the end of the message.
func (c channels) receiveMessage(buffer []byte, input func(ch channel, p []byte) error) error {
	if _, err := io.ReadFull(c.ws, buffer[:1]); err != nil {
		return err
	}
	ch, payload := channel(buffer[0]), io.Reader(c.ws)
	if c.base64 {
		ch, payload = ch-'0', base64.NewDecoder(base64.StdEncoding, payload)
	}
	for first := true; ; {
		n, err := payload.Read(buffer)
		if n > 0 || first && errors.Is(err, io.EOF) {
			c.observeInput(ch, buffer[:n], first)
			first = false
		}
		if n > 0 {
			if err := input(ch, buffer[:n]); err != nil {
				return err
			}
		}
		if err != nil {
			return err
		}
	}
}

// open sends a channel's first message, which is no part of its data.
func (c channels) open(ch channel, p []byte) error {
	c.observeOutput(ch, p, true)
	return c.send(ch, p)
}

func (c channels) write(ch channel, p []byte) error {
	c.observeOutput(ch, p, false)
	return c.send(ch, p)
}

func (c channels) send(ch channel, p []byte) error {
	if c.base64 {
		return c.ws.send(wsText, base64.StdEncoding.AppendEncode([]byte{'0' + byte(ch)}, p))
	}
	return c.ws.send(wsBinary, []byte{byte(ch)}, p)
}

// wsCommand carries an exec or attach on channels.
type wsCommand struct{ channels }

func (t wsCommand) receive(c *command) error {
	// An empty message on the first channel that we write says that all are open.
	first := errorChannel
	if c.streams.Stdout {
		first = stdoutChannel
	} else if c.streams.Stderr {
		first = stderrChannel
	}
	if err := t.open(first, nil); err != nil {
		return err
	}
	close(c.opened)

	return t.channels.receive(func(ch channel, p []byte) error {
		if ch != closeSignal || !c.protocol.closeSignal {
			return c.input(ch, p)
		}
		if len(p) != 1 {
			return errors.New("a close signal must name exactly one channel")
		}
		if channel(p[0]) == stdinChannel {
			c.stdin.end()
		}
		return nil
	})
}

func (t wsCommand) finish(status []byte) {
	if len(status) > 0 {
		_ = t.write(errorChannel, status)
	}
	t.ws.sendClose(websocket.StatusNormalClosure)
}

// wsForward carries one port of the older port-forward, which makes a single
// connection to each port of the RPC. Port i has channel 2i, and 2i+1 for errors.
type wsForward struct {
	channels channels
	data     channel
	finished func()
}

func (s *session) serveChannelForward(c channels) {
	running, allFinished := context.WithCancel(s.ctx)
	defer allFinished()
	var finished atomic.Int32
	forwards := make([]*forward, len(s.ports))
	for i, port := range s.ports {
		t := wsForward{channels: c, data: channel(2 * i), finished: func() {
			if int(finished.Add(1)) == len(s.ports) {
				allFinished()
			}
		}}
		// Each channel starts with its port.
		for _, ch := range []channel{t.data, t.data + 1} {
			_ = c.open(ch, binary.LittleEndian.AppendUint16(nil, port))
		}
		forwards[i] = newForward(s, port, t)
	}
	for _, f := range forwards {
		s.spawn(f.run)
	}
	s.startReader(func() error {
		return c.receive(func(ch channel, p []byte) error {
			if i := int(ch / 2); ch%2 == 0 && i < len(forwards) {
				return forwards[i].input(p)
			}
			return nil
		})
	})
	<-running.Done()
	s.linger(s.limits.lingerTimeout, func() { c.ws.sendClose(s.closeCode()) })
}

func (t wsForward) write(p []byte) error { return t.channels.write(t.data, p) }

func (t wsForward) finish(err error) {
	if err != nil {
		_ = t.channels.write(t.data+1, []byte(err.Error()))
	}
	t.finished()
}

// closeCode tells the client of a port-forward whether the session failed. Only exec and attach have a status for that.
func (s *session) closeCode() websocket.StatusCode {
	if cause := context.Cause(s.ctx); cause != nil && !errors.Is(cause, errClientGone) {
		return websocket.StatusInternalError
	}
	return websocket.StatusNormalClosure
}
