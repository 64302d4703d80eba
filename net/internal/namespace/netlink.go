package namespace

import (
	"fmt"
	"net"
	"net/netip"

	"github.com/vishvananda/netlink"
)

// MTU is the MTU of every link. All links are virtual, so it can be close to IPv4's largest packet.
const MTU = 65520

// IPNet converts a prefix to the form that netlink takes.
func IPNet(p netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: p.Addr().AsSlice(), Mask: net.CIDRMask(p.Bits(), p.Addr().BitLen())}
}

// Single returns the network that holds only address: a /32 in IPv4.
func Single(address netip.Addr) *net.IPNet {
	return IPNet(netip.PrefixFrom(address, address.BitLen()))
}

// AddNeighbor adds a permanent ARP entry for address, at the other end of link. Entries
// learnt by ARP would count against a limit that all the host's namespaces share.
func AddNeighbor(link netlink.Link, address netip.Addr) error {
	err := netlink.NeighSet(&netlink.Neigh{
		LinkIndex:    link.Attrs().Index,
		State:        netlink.NUD_PERMANENT,
		IP:           address.AsSlice(),
		HardwareAddr: HardwareAddr(address),
	})
	if err != nil {
		return fmt.Errorf("add neighbor %s: %w", address, err)
	}
	return nil
}

// Configure brings up lo and eth0 in the calling thread's namespace, with an
// address and a default route by way of gateway.
func Configure(address, gateway netip.Addr) error {
	if err := netlink.LinkSetUp(Loopback()); err != nil {
		return fmt.Errorf("bring up lo: %w", err)
	}
	eth0, err := netlink.LinkByName("eth0")
	if err != nil {
		return fmt.Errorf("find eth0: %w", err)
	}
	if err := netlink.AddrAdd(eth0, &netlink.Addr{IPNet: Single(address)}); err != nil {
		return fmt.Errorf("give eth0 the address %s: %w", address, err)
	}
	if err := netlink.LinkSetUp(eth0); err != nil {
		return fmt.Errorf("bring up eth0: %w", err)
	}
	route := &netlink.Route{LinkIndex: eth0.Attrs().Index, Gw: gateway.AsSlice(), Flags: int(netlink.FLAG_ONLINK)}
	if err := netlink.RouteAdd(route); err != nil {
		return fmt.Errorf("add a default route by way of %s: %w", gateway, err)
	}
	return AddNeighbor(eth0, gateway)
}

// Loopback is lo, which is the first link of every namespace.
func Loopback() netlink.Link {
	return &netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: 1, Name: "lo"}}
}

// AwaitCarrier makes the end of a veth pair that came up first ready to send. That end drops
// packets until a kernel worker notices that its peer is up too (the "carrier"). Querying
// the link makes the kernel do that work at once.
func AwaitCarrier(link netlink.Link) error {
	if _, err := netlink.LinkByIndex(link.Attrs().Index); err != nil {
		return fmt.Errorf("find %s: %w", link.Attrs().Name, err)
	}
	return nil
}
