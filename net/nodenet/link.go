package nodenet

import (
	"errors"
	"io"
	"net/netip"

	"crib/net/internal/namespace"
	"crib/net/podlink"
	"crib/net/ports"
)

// Port is a pod's port to publish.
type Port struct {
	Protocol  string     // "tcp" or "udp"
	HostIP    netip.Addr // may be zero
	Host, Pod uint16
}

// PodInterface is the name of a pod's link, as the pod sees it.
const PodInterface = "eth0"

// Traffic counts what a pod's eth0 has received and sent.
type Traffic = podlink.Traffic

// Link is a pod's connection to the node network: its address and its published ports.
type Link struct {
	veth      *podlink.Link
	listeners []io.Closer
}

// Connect brings up lo and eth0 in the network namespace at podNamespace and
// publishes the ports. If it fails it leaves no link and no listener.
func (n *Network) Connect(podNamespace string, published []Port) (*Link, error) {
	pod, err := namespace.Open(podNamespace)
	if err != nil {
		return nil, err
	}
	defer pod.Close()
	veth, err := n.router.Connect(pod)
	if err != nil {
		return nil, err
	}
	link := &Link{veth: veth}
	for _, port := range published {
		if err := n.publish(link, port); err != nil {
			closeErr := link.closeListeners()
			veth.Undo()
			return nil, errors.Join(err, closeErr)
		}
	}
	return link, nil
}

func (n *Network) publish(link *Link, port Port) error {
	open := func(listen func(ports.Forward) (io.Closer, error), addresses []netip.Addr) error {
		for _, address := range addresses {
			listener, err := listen(ports.Forward{
				Protocol: port.Protocol,
				Listen:   netip.AddrPortFrom(address, port.Host),
				Target:   netip.AddrPortFrom(link.Address(), port.Pod),
			})
			if err != nil {
				return err
			}
			link.listeners = append(link.listeners, listener)
		}
		return nil
	}
	user, node := n.listenAddresses(port.HostIP.Unmap())
	if err := open(n.publisher.ToUser, user); err != nil {
		return err
	}
	return open(n.publisher.ToNode, node)
}

// listenAddresses says where to listen for hostIP, in the user's network and in the node's. A specific
// address is never widened, since Kubernetes lets pods share a host port if their host addresses differ.
func (n *Network) listenAddresses(hostIP netip.Addr) (user, node []netip.Addr) {
	only := []netip.Addr{hostIP}
	switch {
	case isWildcard(hostIP):
		return []netip.Addr{localhost}, []netip.Addr{localhost, n.uplink.Node}
	case hostIP.IsLoopback():
		return only, only
	case hostIP == n.uplink.Node:
		return nil, only
	default:
		return only, nil // the node reaches this listener through slirp, like any address of the user's
	}
}

func (l *Link) Address() netip.Addr       { return l.veth.Address() }
func (l *Link) Traffic() (Traffic, error) { return l.veth.Traffic() }

// Close frees the ports before it returns, and the address soon after. It is safe to repeat.
func (l *Link) Close() error {
	defer l.veth.Close()
	return l.closeListeners()
}

func (l *Link) closeListeners() error {
	var errs []error
	for _, listener := range l.listeners {
		errs = append(errs, listener.Close())
	}
	return errors.Join(errs...)
}
