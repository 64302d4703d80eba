package slirp

import (
	"net/netip"

	"gvisor.dev/gvisor/pkg/tcpip/stack"
)

// thisNetwork holds 0.0.0.0, which Linux takes to mean loopback.
var thisNetwork = netip.MustParsePrefix("0.0.0.0/8")

// destination returns the address to dial in the user's network for a flow, and whether that is allowed.
// The stack acts as the destination, so that is the "local" address in id.
func (c Config) destination(id stack.TransportEndpointID) (to netip.AddrPort, allowed bool) {
	ip := netip.AddrFrom4(id.LocalAddress.As4())
	if ip == c.Gateway && c.AllowHostLoopback {
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), id.LocalPort), true
	}
	// Global unicast leaves out loopback, link-local, multicast and broadcast.
	allowed = ip.IsGlobalUnicast() && !thisNetwork.Contains(ip) && !c.Subnet.Contains(ip)
	return netip.AddrPortFrom(ip, id.LocalPort), allowed
}
