// Package ports opens listeners that lead to an address in the node network. Read ports.go first.
package ports

import (
	"errors"
	"fmt"
	"io"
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
)

// Forward is one listener and where it leads.
type Forward struct {
	Protocol       string // "tcp" or "udp"
	Listen, Target netip.AddrPort
}

// Publisher opens Forwards. Closing one frees its port and ends its connections.
type Publisher struct {
	node   *namespace.Net
	driver *driver
}

// NewPublisher keeps a socket and a pipe in stateDir.
func NewPublisher(node *namespace.Net, stateDir string) (*Publisher, error) {
	driver, err := startDriver(node, stateDir)
	if err != nil {
		return nil, fmt.Errorf("start the port driver in %s: %w", stateDir, err)
	}
	return &Publisher{node: node, driver: driver}, nil
}

// ToUser listens in the user's network.
func (p *Publisher) ToUser(f Forward) (io.Closer, error) {
	return publish(f, "this machine", p.driver.add, func(f Forward) (func() error, error) {
		conn, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(f.Listen))
		if err != nil {
			return nil, err
		}
		return p.relayUDP(conn, f.Target), nil
	})
}

// ToNode listens in the node network.
func (p *Publisher) ToNode(f Forward) (io.Closer, error) {
	tcp := func(f Forward) (func() error, error) { return p.relayTCP(f, p.node) }
	return publish(f, "the node", tcp, func(f Forward) (func() error, error) {
		conn, err := p.node.ListenUDP(f.Listen)
		if err != nil {
			return nil, err
		}
		return p.relayUDP(conn, f.Target), nil
	})
}

// FromUser listens in the node network, and leads to the same TCP address in the user's.
func (p *Publisher) FromUser(address netip.AddrPort) (io.Closer, error) {
	tcp := func(f Forward) (func() error, error) { return p.relayTCP(f, userNetwork{}) }
	return publish(Forward{"tcp", address, address}, "the node", tcp, nil)
}

type opener func(Forward) (stop func() error, err error)

type closer func() error

func (c closer) Close() error { return c() }

func publish(f Forward, where string, tcp, udp opener) (io.Closer, error) {
	open := tcp
	if f.Protocol == "udp" {
		open = udp
	}
	var stop func() error
	err := f.validate()
	if err == nil {
		stop, err = open(f)
	}
	if err != nil {
		return nil, fmt.Errorf("publish %s/%s on %s: %w", f.Listen, f.Protocol, where, explain(err, f.Listen))
	}
	return closer(sync.OnceValue(stop)), nil
}

// validate returns an ErrInvalid if f is wrong on any host.
func (f Forward) validate() error {
	switch listen := f.Listen.Addr(); {
	case f.Protocol != "tcp" && f.Protocol != "udp":
		return fmt.Errorf("%w: the protocol is %q, and must be tcp or udp", ErrInvalid, f.Protocol)
	case f.Listen.Port() == 0 || f.Target.Port() == 0:
		return fmt.Errorf("%w: both port numbers must be from 1 to 65535", ErrInvalid)
	case !listen.IsLoopback() && !listen.IsGlobalUnicast() || listen.Zone() != "":
		return fmt.Errorf("%w: cannot listen on %s: use a loopback or ordinary unicast address", ErrInvalid, listen)
	case !f.Target.IsValid():
		return fmt.Errorf("%w: it leads to no address", ErrInvalid)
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
		if start, readErr := os.ReadFile("/proc/sys/net/ipv4/ip_unprivileged_port_start"); readErr == nil {
			return fmt.Errorf("%w: permission denied, since ports below %s need root: "+
				"choose a higher host port, or run `sudo sysctl net.ipv4.ip_unprivileged_port_start=%d`",
				ErrInvalid, strings.TrimSpace(string(start)), listen.Port())
		}
	}
	return err
}
