package podlink

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"sync"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"crib/net/internal/namespace"
)

// Link is one pod's veth pair and address.
type Link struct {
	router  *Router
	address netip.Addr
	veth    *netlink.Veth // the node's end; its index is 0 until it exists
	closed  sync.Once
}

// Traffic counts what a pod's eth0 has received and sent.
type Traffic struct {
	RxBytes, RxPackets, RxDropped, RxErrors uint64
	TxBytes, TxPackets, TxDropped, TxErrors uint64
}

// Connect gives pod an eth0 with an address and a default route.
func (r *Router) Connect(pod *namespace.Net) (*Link, error) {
	address, err := r.addresses.allocate()
	if err != nil {
		return nil, err
	}
	veth := netlink.NewVeth(netlink.LinkAttrs{
		Name:         fmt.Sprintf("pod%x", address.AsSlice()),
		HardwareAddr: namespace.HardwareAddr(r.address),
		MTU:          namespace.MTU,
		Flags:        net.FlagUp,
		TxQLen:       -1,
	})
	// Create the peer in the pod's namespace, which takes 1 ms. Moving it there afterwards takes 19 ms.
	veth.PeerName, veth.PeerNamespace = "eth0", netlink.NsFd(pod.FD())
	veth.PeerHardwareAddr = namespace.HardwareAddr(address)

	link := &Link{router: r, address: address, veth: veth}
	if err := link.create(pod); err != nil {
		link.Undo()
		return nil, err
	}
	return link, nil
}

func (l *Link) create(pod *namespace.Net) error {
	if err := l.router.node.Do(func() error { return netlink.LinkAdd(l.veth) }); err != nil {
		return fmt.Errorf("create eth0 in %s: %w", pod.Path(), err)
	}
	if err := pod.Do(func() error { return namespace.Configure(l.address, l.router.address) }); err != nil {
		return err
	}
	return l.router.node.Do(l.addRoute)
}

// addRoute runs in the node's namespace.
func (l *Link) addRoute() error {
	if err := namespace.AwaitCarrier(l.veth); err != nil {
		return err
	}
	if err := namespace.AddNeighbor(l.veth, l.address); err != nil {
		return err
	}
	err := netlink.RouteAdd(&netlink.Route{
		LinkIndex: l.veth.Index,
		Dst:       namespace.Single(l.address),
		Src:       l.router.address.AsSlice(),
		Scope:     netlink.SCOPE_LINK,
	})
	if err != nil {
		return fmt.Errorf("add a route to %s: %w", l.address, err)
	}
	return nil
}

func (l *Link) Address() netip.Addr { return l.address }

// RouteLoopback lets packets from and to the node's loopback addresses cross the link. The
// caller must first have the node drop those that the pod itself addresses there.
func (l *Link) RouteLoopback() error {
	name := "net.ipv4.conf." + l.veth.Name + ".route_localnet"
	return l.router.node.Do(func() error { return namespace.Sysctl(name, "1") })
}

// Traffic returns the pod's counters. It reads them at the node's end of the pair, so Rx and Tx are swapped.
func (l *Link) Traffic() (traffic Traffic, err error) {
	err = l.router.node.Do(func() error {
		link, err := netlink.LinkByIndex(l.veth.Index)
		if err != nil {
			return fmt.Errorf("read the traffic of %s: %w", l.address, err)
		}
		if s := link.Attrs().Statistics; s != nil {
			traffic = Traffic{
				RxBytes: s.TxBytes, RxPackets: s.TxPackets, RxDropped: s.TxDropped, RxErrors: s.TxErrors,
				TxBytes: s.RxBytes, TxPackets: s.RxPackets, TxDropped: s.RxDropped, TxErrors: s.RxErrors,
			}
		}
		return nil
	})
	return traffic, err
}

// Close deletes the veth pair in the background, since that takes tens of milliseconds.
// The address stays in use until it is done.
func (l *Link) Close() {
	l.closed.Do(func() { l.router.addresses.releaseAfter(l.address, l.remove) })
}

// Undo is Close for a link that was never used. It waits for eth0 to go, so
// that the pod's namespace can be connected again.
func (l *Link) Undo() {
	l.closed.Do(func() {
		removed := l.remove()
		l.router.addresses.releaseAfter(l.address, func() bool { return removed })
	})
}

// removals limits how many links are deleted at once. The kernel is slow at that, and others need the threads.
var removals = make(chan struct{}, 4)

// remove deletes the veth pair, and reports whether it is gone.
func (l *Link) remove() bool {
	if l.veth.Index == 0 {
		return true
	}
	// ENODEV is fine: the kernel deletes the pair along with the pod's namespace.
	removals <- struct{}{}
	defer func() { <-removals }()
	err := l.router.node.Do(func() error { return netlink.LinkDel(l.veth) })
	if err != nil && !errors.Is(err, unix.ENODEV) {
		slog.Error("cannot delete a pod's link, so its address stays taken", "address", l.address, "error", err)
		return false
	}
	return true
}
