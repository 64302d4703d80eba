package stream

import (
	"io"
	"net"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	bulkRead  = 32 << 10 // the size of client-go's full frames
	bulkWake  = 96 << 10
	bulkPause = time.Millisecond
)

// coalescer reads a socket, and during an upload has the kernel wake it only for
// larger amounts. client-go sends each frame in three writes, and waking a reader
// for each of them is what limits the client. Once bulk data pauses, every byte
// wakes it again.
type coalescer struct {
	conn net.Conn

	mu     sync.Mutex
	raised bool
	pause  *time.Timer
}

func coalesce(conn net.Conn) io.Reader {
	c := &coalescer{conn: conn}
	c.pause = time.AfterFunc(bulkPause, func() { c.setRaised(false) })
	return c
}

func (c *coalescer) Read(p []byte) (int, error) {
	n, err := c.conn.Read(p)
	if n >= bulkRead {
		c.setRaised(true)
		c.pause.Reset(bulkPause)
	}
	return n, err
}

// setRaised also wakes the reader, if what has come meanwhile is now enough.
func (c *coalescer) setRaised(raised bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if raised == c.raised {
		return
	}
	mark := 1
	if c.raised = raised; raised {
		mark = bulkWake
	}
	setOption(c.conn, unix.SOL_SOCKET, unix.SO_RCVLOWAT, mark)
}
