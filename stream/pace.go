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

// pacer speeds up a port-forward's upload by pausing its reads, so that the TCP receive window fills.
//
// client-go sends a frame in three writes. While the TCP window is open, its one
// goroutine runs the kernel's whole network stack for each of them. While the window is
// full, a write only appends to the send queue, which then arrives in large segments.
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
	withFD(p.conn, func(fd int) { unread, _ = unix.IoctlGetInt(fd, unix.SIOCINQ) })
	return unread == 0
}
