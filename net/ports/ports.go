// Package ports opens listeners that relay between the user's network and the node's. Read ports.go first.
package ports

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync"
	"syscall"

	"crib/internal/cause"
	"crib/net/internal/namespace"
)

var (
	// ErrTaken means that something else listens on the port.
	ErrTaken = cause.Exists.Errorf("port is taken")
	// ErrInvalid means that the port cannot be published as it was asked for.
	ErrInvalid = cause.Invalid.Errorf("invalid port")
	// ErrPrivileged means that only root may listen on the port.
	ErrPrivileged = cause.Invalid.Errorf("permission denied")
)

// Forward is where to listen, and where that leads.
type Forward struct {
	Protocol string         // "tcp" or "udp"
	Listen   netip.AddrPort // with port 0, the kernel chooses
	Target   netip.AddrPort
}

// Listener is an open Forward.
type Listener struct {
	Address netip.AddrPort
	stop    func() error
}

func newListener(address netip.AddrPort, stop func() error) *Listener {
	return &Listener{Address: address, stop: sync.OnceValue(stop)}
}

// Close frees the port and ends its connections. It is safe to repeat.
func (l *Listener) Close() error { return l.stop() }

// Publish listens in the user's network, and leads to a target as the node network sees it.
func Publish(node *namespace.Net, f Forward) (*Listener, error) {
	listener, err := publish(node, f)
	if err != nil {
		return nil, fmt.Errorf("publish %s/%s on this machine: %w", f.Listen, f.Protocol, explain(err, f.Listen))
	}
	return listener, nil
}

func publish(node *namespace.Net, f Forward) (*Listener, error) {
	if err := f.validate(); err != nil {
		return nil, err
	}
	if f.Protocol == "udp" {
		conn, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(f.Listen))
		if err != nil {
			return nil, err
		}
		return serveUDP(conn, node, f.Target), nil
	}
	listener, err := net.Listen("tcp", f.Listen.String())
	if err != nil {
		return nil, err
	}
	return serveTCP(listener, node, f.Target), nil
}

// ForwardToUser listens in the node network, and leads to the same TCP address in the user's.
// With 0.0.0.0, every address of the node leads to the user's 127.0.0.1.
func ForwardToUser(node *namespace.Net, address netip.AddrPort) (*Listener, error) {
	target := address
	if address.Addr() == netip.IPv4Unspecified() {
		target = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), address.Port())
	}
	if err := (Forward{"tcp", target, target}).validate(); err != nil {
		return nil, fmt.Errorf("publish %s/tcp on the node: %w", address, err)
	}
	listener, err := node.ListenTCP(address)
	if err != nil {
		return nil, fmt.Errorf("publish %s/tcp on the node: %w", address, explain(err, address))
	}
	return serveTCP(listener, userNetwork{}, target), nil
}

// DialFrom makes a TCP connection from the network namespace at path.
func DialFrom(ctx context.Context, path string, to netip.AddrPort) (net.Conn, error) {
	network, err := namespace.Open(path)
	if err != nil {
		return nil, err
	}
	defer network.Close()
	return network.Dial(ctx, "tcp", to)
}

// validate returns an ErrInvalid if f is wrong on any host.
func (f Forward) validate() error {
	switch listen := f.Listen.Addr(); {
	case f.Protocol != "tcp" && f.Protocol != "udp":
		return fmt.Errorf("%w: only tcp and udp can be relayed", ErrInvalid)
	case !listen.IsLoopback() && !listen.IsGlobalUnicast() || listen.Zone() != "":
		return fmt.Errorf("%w: cannot listen on %s: use a loopback or ordinary unicast address", ErrInvalid, listen)
	case !f.Target.IsValid() || f.Target.Port() == 0:
		return fmt.Errorf("%w: it must lead to an address, and a port from 1 to 65535", ErrInvalid)
	}
	return nil
}

// explain adds advice to the errors of bind(2) that a user can fix.
func explain(err error, listen netip.AddrPort) error {
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return fmt.Errorf("%w: stop the pod or program that listens there, or choose another host port", ErrTaken)
	case errors.Is(err, syscall.EADDRNOTAVAIL):
		return fmt.Errorf("%w: no interface has the address %s: name one that exists, or none for 127.0.0.1",
			ErrInvalid, listen.Addr())
	case errors.Is(err, syscall.EACCES):
		start, readErr := os.ReadFile("/proc/sys/net/ipv4/ip_unprivileged_port_start")
		if readErr != nil {
			return ErrPrivileged
		}
		return fmt.Errorf("%w, since ports below %s need root: "+
			"choose a higher host port, or run `sudo sysctl net.ipv4.ip_unprivileged_port_start=%d`",
			ErrPrivileged, strings.TrimSpace(string(start)), listen.Port())
	}
	return err
}
