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

const dialTimeout = 10 * time.Second

// dialer connects from one network: the node's or the user's.
type dialer interface {
	Dial(ctx context.Context, protocol string, to netip.AddrPort) (net.Conn, error)
}

type userNetwork struct{}

func (userNetwork) Dial(ctx context.Context, protocol string, to netip.AddrPort) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, protocol, to.String())
}

func serveTCP(listener net.Listener, network dialer, target netip.AddrPort) *Listener {
	ctx, cancel := context.WithCancel(context.Background())
	guard.Go(func() {
		for {
			conn, err := relay.Accept(listener)
			if err != nil {
				return
			}
			client := conn.(*net.TCPConn)
			const sockets = 2 // the client's and the target's
			if !relay.Sockets().Take(sockets) {
				relay.Warn("reset a connection to a published port", "port", listener.Addr(), "error", relay.ErrTooMany)
				relay.Reset(client)
				continue
			}
			guard.Go(func() {
				defer relay.Sockets().Return(sockets)
				relayTCP(ctx, client, network, target)
			})
		}
	})
	return newListener(listener.Addr().(*net.TCPAddr).AddrPort(), func() error {
		cancel()
		return listener.Close()
	})
}

// relayTCP carries one connection until it or ctx ends.
func relayTCP(ctx context.Context, client *net.TCPConn, network dialer, target netip.AddrPort) {
	dialCtx, cancel := context.WithTimeout(ctx, dialTimeout)
	conn, err := network.Dial(dialCtx, "tcp", target)
	cancel()
	if err != nil {
		// The kernel finished the handshake before accept(2) returned, so a reset is the nearest thing to a refusal.
		slog.Debug("a published port's target did not answer", "error", err)
		relay.Reset(client)
		return
	}
	server := conn.(*net.TCPConn)
	stopWatching := context.AfterFunc(ctx, guard.Func(func() {
		client.Close()
		server.Close()
	}))
	defer stopWatching()
	relay.Join(client, server)
}

func serveUDP(listener *net.UDPConn, network dialer, target netip.AddrPort) *Listener {
	flows := &relay.Flows[netip.AddrPort]{
		Dial: func(netip.AddrPort) (*net.UDPConn, error) {
			conn, err := network.Dial(context.Background(), "udp", target)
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
		// Telling the client would take an ICMP message, which only root may send in the user's network.
		Refused: func(client netip.AddrPort) {
			slog.Debug("a published port's target refused a datagram", "client", client, "target", target)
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
				relay.BackOff(listener.LocalAddr(), err)
				continue
			}
			if err := flows.Send(client, buffer[:n]); err != nil {
				slog.Debug("dropped a datagram for a published port", "error", err)
			}
		}
	})
	return newListener(listener.LocalAddr().(*net.UDPAddr).AddrPort(), listener.Close)
}
