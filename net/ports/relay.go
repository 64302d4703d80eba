package ports

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"time"

	"crib/internal/guard"
	"crib/net/internal/relay"
)

const (
	dialTimeout = 10 * time.Second
	retryDelay  = 100 * time.Millisecond
)

// relayTCP serves a port of the node network, where the driver cannot listen.
func (p *Publisher) relayTCP(f Forward, targetNetwork dialer) (stop func() error, err error) {
	listener, err := p.node.ListenTCP(f.Listen)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	serve := func(conn net.Conn) {
		client := conn.(*net.TCPConn)
		target, err := dialTCP(ctx, targetNetwork, f.Target)
		if err != nil {
			slog.Debug("a published port's target did not answer", "error", err)
			relay.Reset(client)
			return
		}
		stopWatching := context.AfterFunc(ctx, guard.Func(func() {
			client.Close()
			target.Close()
		}))
		defer stopWatching()
		relay.Join(client, target)
	}
	guard.Go(func() { acceptAll(listener, serve) })
	return func() error {
		cancel()
		return listener.Close()
	}, nil
}

// relayUDP serves a UDP port of either network. The driver's own UDP relay is not used: it has no limit
// on sockets, drops empty datagrams, and races when a port is removed soon after it is added.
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
	guard.Go(func() {
		defer flows.Close()
		var buffer relay.Datagram
		for {
			n, client, err := listener.ReadFromUDPAddrPort(buffer[:])
			if errors.Is(err, net.ErrClosed) {
				return
			}
			if err != nil {
				backOff(err)
				continue
			}
			if err := flows.Send(client, buffer[:n]); err != nil {
				slog.Debug("dropped a datagram for a published port", "error", err)
			}
		}
	})
	return listener.Close
}

// dialer connects from one network: the node's or the user's.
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
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			backOff(err)
			continue
		}
		guard.Go(func() { serve(conn) })
	}
}

// backOff pauses after an error that may be temporary, such as running out of file descriptors.
func backOff(err error) {
	slog.Warn("a published port failed to receive", "error", err)
	time.Sleep(retryDelay)
}
