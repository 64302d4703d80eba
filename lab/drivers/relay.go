package drivers

import (
	"context"
	"maps"
	"math"
	"net"
	"slices"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"crib/internal/guard"
	"crib/lab/calls"
	"crib/lab/proxy"
	"crib/lab/tap"
)

// relay passes the calls of one connection through the tap to another. When either ends, so does the other:
// that is how a kubelet learns that a driver has gone.
type relay struct {
	client, server net.Conn
	name           func() string
	closing        sync.Once
	closed         chan struct{}
}

func (s *Set) startRelay(client net.Conn, clientPID int, server net.Conn, socket string) {
	r := &relay{closed: make(chan struct{})}
	r.client, r.server = tap.From(clientPID, relayedConn{client, r}), relayedConn{server, r}
	r.name = func() string {
		name, _ := s.nameAt(socket)
		return name
	}
	s.mu.Lock()
	s.relays[r] = true
	s.mu.Unlock()
	guard.Go(func() {
		r.run(append(s.tap.ServerOptions(r.name), grpc.ChainUnaryInterceptor(s.learn(socket))))
		client.Close()
		server.Close()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.relays, r)
	})
}

// hangUp closes a driver's connections, so that no reply which a fault has kept back outlives the driver.
func (s *Set) hangUp(name string) {
	s.mu.Lock()
	all := slices.Collect(maps.Keys(s.relays))
	s.mu.Unlock()
	for _, r := range all {
		if r.name() == name {
			r.client.Close()
		}
	}
}

// run sets no limit on a message's size, since the two ends have their own.
func (r *relay) run(options []grpc.ServerOption) {
	upstream, _ := grpc.NewClient("passthrough:///localhost", // only bad options fail
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) { return r.server, nil }),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithIdleTimeout(0),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	defer upstream.Close()
	upstream.Connect() // now, to notice its end even if no call is made
	server := proxy.NewServer(upstream, calls.OfPlugins(), append(options, grpc.MaxRecvMsgSize(math.MaxInt32))...)
	defer server.GracefulStop()                          // a driver that exits may have sent a last reply
	_ = server.Serve(&oneConnection{r.client, r.closed}) // it ends with that
}

// relayedConn ends its relay when it is closed. gRPC closes a connection once it has read its end.
type relayedConn struct {
	net.Conn
	relay *relay
}

func (c relayedConn) Close() error {
	c.relay.closing.Do(func() { close(c.relay.closed) })
	return c.Conn.Close()
}

// oneConnection is a net.Listener.
type oneConnection struct {
	conn   net.Conn
	closed <-chan struct{}
}

func (l *oneConnection) Accept() (conn net.Conn, _ error) {
	if conn, l.conn = l.conn, nil; conn != nil {
		return conn, nil
	}
	<-l.closed
	return nil, net.ErrClosed
}

func (*oneConnection) Close() error   { return nil }
func (*oneConnection) Addr() net.Addr { return &net.UnixAddr{Net: "unix"} }
