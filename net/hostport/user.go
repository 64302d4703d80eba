package hostport

import (
	"errors"
	"log/slog"
	"net/netip"

	"crib/net/ports"
)

const (
	// A low port is moved up by a fixed amount if possible, so that 80 is 20080 after every restart.
	lowPorts      = 1024
	lowPortOffset = 20000
	anyPort       = 0
)

// listener is a host port on the user's machine.
type listener struct {
	target  netip.AddrPort
	open    *ports.Listener // nil if no port could be had
	problem error           // why it is not at the port that was asked for
}

func (l *listener) address() netip.AddrPort {
	if l.open == nil {
		return netip.AddrPort{}
	}
	return l.open.Address
}

func (t *Table) syncListenersLocked(wanted targets) {
	for s, l := range t.listeners {
		if l.open != nil && l.target == wanted[s] {
			continue
		}
		delete(t.listeners, s)
		if l.open == nil {
			continue
		}
		if err := l.open.Close(); err != nil {
			slog.Warn("cannot close a host port", "address", l.address(), "error", err)
		}
	}
	for s, target := range wanted {
		if t.listeners[s] == nil {
			t.listeners[s] = t.listen(s, target)
		}
	}
}

// listen opens s, or else another port of its address.
func (t *Table) listen(s socket, target netip.AddrPort) *listener {
	at := func(port uint16) (*ports.Listener, error) {
		address := netip.AddrPortFrom(s.address.Addr(), port)
		return ports.Publish(t.node, ports.Forward{Protocol: s.protocol, Listen: address, Target: target})
	}
	l, port := &listener{target: target}, s.address.Port()
	l.open, l.problem = at(port)
	if !errors.Is(l.problem, ports.ErrTaken) && !errors.Is(l.problem, ports.ErrPrivileged) {
		return l
	}
	var err error
	if port < lowPorts {
		l.open, err = at(port + lowPortOffset)
	}
	if l.open == nil {
		l.open, err = at(anyPort)
	}
	l.problem = errors.Join(l.problem, err)
	return l
}
