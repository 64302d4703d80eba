package slirp

import (
	"net/netip"

	"gvisor.dev/gvisor/pkg/tcpip/stack"
)

// thisNetwork holds 0.0.0.0, which Linux takes to mean loopback.
var thisNetwork = netip.MustParsePrefix("0.0.0.0/8")

// destination says where a flow leads in the user's network, if it may go there.
func (c Config) destination(id stack.TransportEndpointID) (to netip.AddrPort, allowed bool) {
	ip := netip.AddrFrom4(id.LocalAddress.As4())
	if ip == c.Gateway && c.AllowHostLoopback {
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), id.LocalPort), true
	}
	// Global unicast leaves out loopback, link-local, multicast and broadcast.
	allowed = ip.IsGlobalUnicast() && !thisNetwork.Contains(ip) && !c.Subnet.Contains(ip)
	return netip.AddrPortFrom(ip, id.LocalPort), allowed
}
