package dns

import (
	"net"
	"time"

	"golang.org/x/net/netutil"

	"crib/net/internal/relay"
)

const (
	maxConnections = 128 // further clients wait in the kernel's queue
	writeTimeout   = 5 * time.Second
)

// Listener makes a TCP listener safe for a miekg/dns server. By itself that spins while the process is
// out of descriptors, takes any number of connections, and waits for ever on a client that does not read.
func Listener(tcp net.Listener) net.Listener {
	return netutil.LimitListener(listener{tcp}, maxConnections)
}

type listener struct{ net.Listener }

func (l listener) Accept() (net.Conn, error) {
	accepted, err := relay.Accept(l.Listener)
	if err != nil {
		return nil, err
	}
	return conn{accepted}, nil
}

type conn struct{ net.Conn }

// Write closes the connection if it fails, since the server would go on to the next query.
func (c conn) Write(p []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(writeTimeout)) // if this fails, so does the write
	n, err := c.Conn.Write(p)
	if err != nil {
		c.Close()
	}
	return n, err
}
