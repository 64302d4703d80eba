package nodenet

import (
	"fmt"
	"io"
	"net/netip"

	"github.com/vishvananda/netlink"

	"crib/net/internal/namespace"
)

// ForwardToUser makes one TCP address of the user's network answer at the same address in the node network.
func (n *Network) ForwardToUser(address netip.AddrPort) (io.Closer, error) {
	return n.publisher.FromUser(address)
}

// AddAddress gives the node one more address, which hides the user's own of that value.
func (n *Network) AddAddress(address netip.Addr) (io.Closer, error) {
	b := addedAddress{n.node, &netlink.Addr{IPNet: namespace.Single(address)}}
	if err := n.node.Do(func() error { return netlink.AddrReplace(namespace.Loopback(), b.address) }); err != nil {
		return nil, fmt.Errorf("give the node the address %s: %w", address, err)
	}
	return b, nil
}

type addedAddress struct {
	node    *namespace.Net
	address *netlink.Addr
}

func (b addedAddress) Close() error {
	return b.node.Do(func() error { return netlink.AddrDel(namespace.Loopback(), b.address) })
}
