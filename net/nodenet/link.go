package nodenet

import (
	"net/netip"

	"crib/net/hostport"
	"crib/net/internal/namespace"
	"crib/net/podlink"
)

type (
	// Port is a pod's port to publish.
	Port = hostport.Port
	// PortStatus says where a published port can be reached.
	PortStatus = hostport.Status
)

// PodInterface is the name of a pod's link, as the pod sees it.
const PodInterface = "eth0"

// Traffic counts what a pod's eth0 has received and sent.
type Traffic = podlink.Traffic

// Link is a pod's connection to the node network: its address and its published ports.
type Link struct {
	veth      *podlink.Link
	hostPorts *hostport.Claim // nil if it has none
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
	if len(published) == 0 {
		return link, nil
	}
	if err := link.publish(n.hostPorts, published); err != nil {
		veth.Undo()
		return nil, err
	}
	return link, nil
}

func (l *Link) publish(table *hostport.Table, published []Port) (err error) {
	l.hostPorts, err = table.Add(l.Address(), published)
	if err != nil {
		return err
	}
	if !table.GuardsLoopback() {
		return nil
	}
	if err := l.veth.RouteLoopback(); err != nil {
		l.hostPorts.Close()
		return err
	}
	return nil
}

func (l *Link) Address() netip.Addr       { return l.veth.Address() }
func (l *Link) Traffic() (Traffic, error) { return l.veth.Traffic() }

// Ports says where the pod's host ports can be reached now.
func (l *Link) Ports() []PortStatus {
	if l.hostPorts == nil {
		return nil
	}
	return l.hostPorts.Status()
}

// Close frees the ports before it returns, and the address soon after. It is safe to repeat.
func (l *Link) Close() {
	if l.hostPorts != nil {
		l.hostPorts.Close()
	}
	l.veth.Close()
}
