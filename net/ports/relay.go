package ports

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"time"

	"crib/net/internal/relay"
)

const (
	dialTimeout = 10 * time.Second
	retryDelay  = 100 * time.Millisecond
)

// relayTCP serves a port of the node network, where the driver cannot listen.
func (p *Publisher) relayTCP(f Forward, through dialer) (stop func() error, err error) {
	listener, err := p.node.ListenTCP(f.Listen)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	go acceptAll(listener, func(conn net.Conn) {
		client := conn.(*net.TCPConn)
		target, err := dialTCP(ctx, through, f.Target)
		if err != nil {
			slog.Debug("a published port's target did not answer", "error", err)
			relay.Reset(client)
			return
		}
		stopWatching := context.AfterFunc(ctx, func() {
			client.Close()
			target.Close()
		})
		defer stopWatching()
		relay.Join(client, target)
	})
	return func() error {
		cancel()
		return listener.Close()
	}, nil
}

// relayUDP serves both networks. The driver's own UDP relay keeps any number of
// sockets, drops empty datagrams, and races when a port is removed soon after it is added.
func (p *Publisher) relayUDP(listener *net.UDPConn, target netip.AddrPort) (stop func() error) {
	flows := &relay.Flows[netip.AddrPort]{
		Dial: func(netip.AddrPort) (*net.UDPConn, error) {
			conn, err := p.node.Dial(context.Background(), "udp", target)
			if err != nil {
				return nil, err
			}
			return conn.(*net.UDPConn), nil
		},
		Reply: func(client netip.AddrPort, payload []byte) {
			if _, err := listener.WriteToUDPAddrPort(payload, client); err != nil {
				slog.Debug("dropped a UDP reply", "error", err)
			}
		},
	}
	go func() {
		defer flows.Close()
		var buffer relay.Datagram
		for {
			n, client, err := listener.ReadFromUDPAddrPort(buffer[:])
			if keepListening(err) {
				continue
			} else if err != nil {
				return
			}
			if err := flows.Send(client, buffer[:n]); err != nil {
				slog.Debug("dropped a datagram for a published port", "error", err)
			}
		}
	}()
	return listener.Close
}

// dialer is the network in which a target is.
type dialer interface {
	Dial(ctx context.Context, protocol string, to netip.AddrPort) (net.Conn, error)
}

type userNetwork struct{}

func (userNetwork) Dial(ctx context.Context, protocol string, to netip.AddrPort) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, protocol, to.String())
}

func dialTCP(ctx context.Context, network dialer, target netip.AddrPort) (*net.TCPConn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn, err := network.Dial(ctx, "tcp", target)
	if err != nil {
		return nil, err
	}
	return conn.(*net.TCPConn), nil
}

// acceptAll serves each connection on a goroutine, until listener is closed.
func acceptAll(listener net.Listener, serve func(net.Conn)) {
	for {
		conn, err := listener.Accept()
		if err == nil {
			go serve(conn)
		} else if !keepListening(err) {
			return
		}
	}
}

// keepListening waits out an error that may pass, such as a lack of descriptors.
func keepListening(err error) bool {
	if err == nil || errors.Is(err, net.ErrClosed) {
		return false
	}
	slog.Warn("a published port failed to receive", "error", err)
	time.Sleep(retryDelay)
	return true
}
