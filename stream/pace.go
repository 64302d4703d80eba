package stream

import (
	"net"
	"time"

	"golang.org/x/sys/unix"
)

const (
	bulkRead   = 32 << 10 // the size of client-go's full frames
	bulkWindow = 64 << 10
	bulkPause  = time.Millisecond
)

// pacer speeds up a port-forward's upload by staying a little behind it.
//
// client-go sends a frame in three writes. While the TCP window is open, its one
// goroutine carries each of them through the kernel's whole network stack. Behind a
// closed window they only join a queue, which our reads then draw in large segments.
type pacer struct {
	conn net.Conn
	bulk bool // a large read has come since the last pause
}

func newPacer(conn net.Conn) *pacer {
	setOption(conn, unix.SOL_SOCKET, unix.SO_RCVBUF, bulkWindow) // ample for loopback
	return &pacer{conn: conn}
}

func (p *pacer) Read(data []byte) (int, error) {
	if p.bulk && p.caughtUp() {
		p.bulk = false
		time.Sleep(bulkPause)
	}
	n, err := p.conn.Read(data)
	p.bulk = p.bulk || n >= bulkRead
	return n, err
}

func (p *pacer) caughtUp() bool {
	var unread int
	tune(p.conn, func(fd int) { unread, _ = unix.IoctlGetInt(fd, unix.SIOCINQ) })
	return unread == 0
}
