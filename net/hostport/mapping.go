package hostport

import (
	"fmt"
	"net"
	"net/netip"

	"github.com/rootless-containers/rootlesskit/v3/pkg/port"
	"github.com/rootless-containers/rootlesskit/v3/pkg/port/portutil"

	"crib/internal/cause"
	"crib/net/ports"
)

var localhost = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// Port maps a host port to a port of a pod.
type Port struct {
	Protocol  string     // "tcp", "udp" or "sctp"
	HostIP    netip.Addr // may be zero
	Host, Pod uint16
}

// mapping is a Port with the sockets that it asks for.
type mapping struct {
	Port
	target         netip.AddrPort
	onUser, onNode []socket
}

// newMapping never widens a specific host IP, since Kubernetes lets pods share a host port if their host IPs differ.
func (t *Table) newMapping(p Port, pod netip.Addr) (mapping, error) {
	spec := port.Spec{Proto: p.Protocol, ParentPort: int(p.Host), ChildPort: int(p.Pod)}
	if err := portutil.ValidatePortSpec(spec, nil); err != nil {
		return mapping{}, fmt.Errorf("%w: %w", ports.ErrInvalid, err)
	}
	m := mapping{Port: p, target: netip.AddrPortFrom(pod, p.Pod)}
	at := func(ip netip.Addr) socket { return socket{p.Protocol, netip.AddrPortFrom(ip, p.Host)} }
	ip := p.HostIP.Unmap()
	if !ip.IsValid() || ip.IsUnspecified() {
		m.onUser, m.onNode = []socket{at(localhost)}, []socket{at(t.nodeAddress), at(localhost)}
		return m, nil
	}
	userHas, err := hasAddress(listenAsUser, ip)
	if err != nil {
		return mapping{}, err
	}
	nodeHas, err := hasAddress(t.node.ListenUDP, ip)
	if err != nil {
		return mapping{}, err
	}
	if userHas && ip != t.nodeAddress {
		m.onUser = []socket{at(ip)}
	}
	// Translating any other address would take over traffic that is meant for some other machine.
	if (userHas || nodeHas) && ip.Is4() {
		m.onNode = []socket{at(ip)}
	}
	return m, nil
}

// hasAddress reports whether ip belongs to the network in which listen opens sockets.
func hasAddress(listen func(netip.AddrPort) (*net.UDPConn, error), ip netip.Addr) (bool, error) {
	if ip.IsMulticast() { // anyone may bind those
		return false, nil
	}
	conn, err := listen(netip.AddrPortFrom(ip, 0))
	if err == nil {
		return true, conn.Close()
	}
	if cause.Of(err) == cause.Exhausted {
		return false, err
	}
	return false, nil
}

func listenAsUser(at netip.AddrPort) (*net.UDPConn, error) {
	return net.ListenUDP("udp", net.UDPAddrFromAddrPort(at))
}
