package nodenet

import (
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"crib/net/internal/namespace"
	"crib/net/podlink"
)

// The nodes of a sandbox meet in one more network namespace, which only routes. No address is translated on the way.
// Each node keeps its own way to the user's network.
//
//	10.0.2.100, pods in 10.88.0.0/16  cluster0 --- node1  +--------+
//	10.0.2.102, pods in 10.89.2.0/24  cluster0 --- node2  | switch |
//	10.0.2.103, pods in 10.89.3.0/24  cluster0 --- node3  +--------+

// SwitchLink is a node's link to the others. It exists only once there is a second node.
const SwitchLink = "cluster0"

// firstNode is the last part of the first node's address. An added node has that plus its number.
const firstNode = 100

type nodeSwitch struct {
	*namespace.Net
	address   netip.Addr
	addedPods netip.Prefix
	reachable []netip.Prefix // from each node
}

// newSwitch makes the switch, with this node on it.
func (n *Network) newSwitch() (*nodeSwitch, error) {
	taken, err := userRanges()
	if err != nil {
		return nil, err
	}
	n.hasSwitch.Store(true)
	subnet, pods := n.uplink.Subnet, n.router.Range()
	s := &nodeSwitch{address: nth(subnet, 1), addedPods: choose(addedPods, append(taken, services, subnet, pods))}
	s.reachable = []netip.Prefix{single(s.address), netip.PrefixFrom(nth(subnet, 96), 27), s.addedPods}

	if s.Net, err = namespace.New(); err != nil {
		return nil, err
	}
	if _, err := podlink.NewRouter(s.Net, s.address); err != nil {
		return nil, err
	}
	err = s.Do(func() error { // with an address, it can say that a node does not exist
		if err := netlink.LinkSetUp(namespace.Loopback()); err != nil {
			return err
		}
		return netlink.AddrAdd(namespace.Loopback(), &netlink.Addr{IPNet: namespace.Single(s.address)})
	})
	if err != nil {
		return nil, fmt.Errorf("give the switch its address: %w", err)
	}

	own := []netip.Prefix{pods, single(n.clusterDNS())}
	err = s.connect(n.node, 1, n.uplink.Node, own)
	s.reachable = append(s.reachable, own...)
	return s, err
}

// Place returns the addresses of the added node with that number.
func (n *Network) Place(number int) (address netip.Addr, pods netip.Prefix, _ error) {
	s, err := n.others()
	if err != nil {
		return address, pods, fmt.Errorf("make the network between the nodes: %w", err)
	}
	return nth(n.uplink.Subnet, uint32(firstNode+number)), netip.PrefixFrom(nth(s.addedPods, uint32(number)<<8), 24), nil
}

// Attach connects the network at a path, which has been started at the Place with that number.
func (n *Network) Attach(path string, number int) error {
	address, pods, err := n.Place(number)
	if err != nil {
		return err
	}
	node, err := namespace.Open(path)
	if err != nil {
		return err
	}
	defer node.Close()
	s, _ := n.others() // Place has made it
	return s.connect(node, number, address, []netip.Prefix{pods})
}

// connect routes a node's address to it, and the ranges that are behind that.
func (s *nodeSwitch) connect(node *namespace.Net, number int, address netip.Addr, behind []netip.Prefix) error {
	veth := netlink.NewVeth(netlink.LinkAttrs{
		Name: fmt.Sprint("node", number), HardwareAddr: namespace.HardwareAddr(s.address),
		MTU: namespace.MTU, Flags: net.FlagUp, TxQLen: -1,
	})
	veth.PeerName, veth.PeerNamespace = SwitchLink, netlink.NsFd(node.FD())
	veth.PeerHardwareAddr = namespace.HardwareAddr(address)

	err := s.Do(func() error {
		if old, err := netlink.LinkByName(veth.Name); err == nil { // the kernel is slow to clear up after a node
			_ = netlink.LinkDel(old)
		}
		return netlink.LinkAdd(veth)
	})
	if err == nil {
		err = node.Do(func() error { return route(SwitchLink, address, s.address, s.reachable) })
	}
	if err == nil {
		err = s.Do(func() error {
			return route(veth.Name, s.address, address, slices.Concat(behind, []netip.Prefix{single(address)}))
		})
	}
	if err != nil {
		return fmt.Errorf("connect %s to the other nodes: %w", address, err)
	}
	return nil
}

// route brings a link up in the calling thread's namespace, and sends some ranges to the peer at its other end.
func route(name string, own, peer netip.Addr, ranges []netip.Prefix) error {
	link, err := netlink.LinkByName(name) // which is what namespace.AwaitCarrier does
	if err != nil {
		return err
	}
	if err := netlink.LinkSetUp(link); err != nil {
		return err
	}
	for _, to := range ranges {
		err := netlink.RouteReplace(&netlink.Route{
			LinkIndex: link.Attrs().Index, Dst: namespace.IPNet(to), Gw: peer.AsSlice(), Src: own.AsSlice(),
			Flags: unix.RTNH_F_ONLINK,
		})
		if err != nil {
			return fmt.Errorf("add a route to %s: %w", to, err)
		}
	}
	return namespace.AddNeighbor(link, peer)
}

func single(address netip.Addr) netip.Prefix { return netip.PrefixFrom(address, address.BitLen()) }
