package nodenet

import (
	"fmt"
	"io"
	"net/netip"

	"github.com/vishvananda/netlink"

	"crib/net/internal/namespace"
	"crib/net/ports"
)

// ForwardToUser is ports.ForwardToUser, for this network.
func (n *Network) ForwardToUser(address netip.AddrPort) (io.Closer, error) {
	return ports.ForwardToUser(n.node, address)
}

// AddAddress adds an address to the node's lo. Until it is closed, traffic for it stays in the node.
func (n *Network) AddAddress(address netip.Addr) (io.Closer, error) {
	added := addedAddress{n.node, &netlink.Addr{IPNet: namespace.Single(address)}}
	if err := n.node.Do(func() error { return netlink.AddrReplace(namespace.Loopback(), added.address) }); err != nil {
		return nil, fmt.Errorf("give the node the address %s: %w", address, err)
	}
	return added, nil
}

type addedAddress struct {
	node    *namespace.Net
	address *netlink.Addr
}

func (a addedAddress) Close() error {
	return a.node.Do(func() error { return netlink.AddrDel(namespace.Loopback(), a.address) })
}
