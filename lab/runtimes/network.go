package runtimes

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"net/url"

	"golang.org/x/net/http/httpproxy"

	"crib/internal/guard"
	"crib/internal/rpc"
	"crib/net/ports"
	"crib/sandbox/api"
	"crib/sandbox/layout"
)

// The runtime is in the node network, as on a real node. So its loopback is not the user's.

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// forwarded has the addresses that lead to the user's loopback, until this process ends.
var forwarded = map[netip.AddrPort]bool{}

// forwardLoopback lets the runtime reach a mirror or a proxy that is on the user's loopback.
func forwardLoopback(node *rpc.Client, to *url.URL) error {
	host, err := netip.ParseAddr(to.Hostname())
	if to.Hostname() == "localhost" {
		host, err = loopback, nil
	}
	if err != nil || !host.IsLoopback() {
		return nil //nolint:nilerr // it is a name, which the node network reaches
	}
	port, err := net.LookupPort("tcp", cmp.Or(to.Port(), to.Scheme))
	address := netip.AddrPortFrom(host, uint16(port))
	if err == nil && !forwarded[address] {
		forwarded[address], err = true, api.ForwardToUser.Take(context.Background(), node, address)
	}
	if err != nil {
		return fmt.Errorf("let it reach %s: %w", to.Host, err)
	}
	return nil
}

func forwardProxies(node *rpc.Client) error {
	for _, scheme := range []string{"http", "https"} {
		proxy, err := httpproxy.FromEnvironment().ProxyFunc()(&url.URL{Scheme: scheme, Host: "registry.invalid"})
		if err == nil && proxy != nil {
			err = forwardLoopback(node, proxy)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// relayStreams returns a port for the runtime's streaming server. The same port of the user's leads there, so that
// one URL serves both crictl and the kubelet.
func relayStreams() (uint16, error) {
	listener, err := net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(netip.AddrPortFrom(loopback, 0)))
	if err != nil {
		return 0, err
	}
	address := netip.MustParseAddrPort(listener.Addr().String())
	guard.Go(func() {
		for {
			client, err := listener.AcceptTCP()
			if err != nil {
				slog.Error("cannot accept a streaming session", "error", err)
				return
			}
			guard.Go(func() { relay(client, address) })
		}
	})
	return address.Port(), nil
}

func relay(client *net.TCPConn, to netip.AddrPort) {
	defer client.Close()
	server, err := ports.DialFrom(context.Background(), layout.NodeNetwork, to)
	if err != nil {
		slog.Warn("cannot reach the runtime's streaming server", "error", err)
		return
	}
	defer server.Close()
	guard.Go(func() {
		defer server.Close()
		_, _ = io.Copy(server, client) // each end sees an error as the other's hanging up
	})
	_, _ = io.Copy(client, server)
}
