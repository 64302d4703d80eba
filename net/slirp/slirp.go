// Package slirp connects the node network to the outside. An unprivileged user may not route packets, so a TCP/IP
// stack in this process terminates each connection, and opens an ordinary socket to the same destination:
//
//	node's eth0 --veth-- AF_PACKET socket -- gVisor's stack -- socket in the user's network
//
// Read slirp.go first, then tcp.go.
package slirp

import (
	"fmt"
	"log/slog"
	"net/netip"

	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/header"
	"gvisor.dev/gvisor/pkg/tcpip/link/fdbased"
	"gvisor.dev/gvisor/pkg/tcpip/network/arp"
	"gvisor.dev/gvisor/pkg/tcpip/network/ipv4"
	"gvisor.dev/gvisor/pkg/tcpip/stack"
	"gvisor.dev/gvisor/pkg/tcpip/transport/icmp"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"
	"gvisor.dev/gvisor/pkg/tcpip/transport/udp"

	"crib/internal/guard"
	"crib/net/internal/namespace"
)

const nic tcpip.NICID = 1

// Config describes the link between the node and the stack.
type Config struct {
	Subnet            netip.Prefix // holds the two addresses, and is never forwarded
	Node, Gateway     netip.Addr
	AllowHostLoopback bool // makes Gateway stand for the user's 127.0.0.1
}

// Start gives the node network eth0 and a default route, and serves them until the process ends.
func Start(node *namespace.Net, config Config) error {
	socket, err := openUplink(node, config)
	if err != nil {
		return fmt.Errorf("create the node's uplink: %w", err)
	}
	link, err := fdbased.New(&fdbased.Options{
		FDs:               []int{socket.fd},
		MTU:               namespace.MTU,
		EthernetHeader:    true,
		Address:           linkAddress(config.Gateway),
		GSOMaxSize:        1 << 16,
		RXChecksumOffload: true, // a veth leaves checksums unfinished
		// The default mode stops reading for ever at the first frame for another hardware address.
		PacketDispatchMode:   fdbased.RecvMMsg,
		ProcessorsPerChannel: 1,
		ClosedFunc: func(err tcpip.Error) {
			guard.Func(func() { slog.Error("the slirp network stopped", "cause", err) })()
		},
	})
	if err != nil {
		return fmt.Errorf("attach to the node's uplink: %w", err)
	}
	s := stack.New(stack.Options{
		NetworkProtocols:   []stack.NetworkProtocolFactory{ipv4.NewProtocol, arp.NewProtocol},
		TransportProtocols: []stack.TransportProtocolFactory{tcp.NewProtocol, udp.NewProtocol, icmp.NewProtocol4},
	})
	if err := forwardTCP(s, config, socket.capacity); err != nil {
		return fmt.Errorf("configure slirp's TCP: %s", err)
	}
	forwardUDP(s, config)
	if err := attach(s, link, config); err != nil {
		return fmt.Errorf("configure slirp's link: %s", err)
	}
	return nil
}

func attach(s *stack.Stack, link stack.LinkEndpoint, config Config) tcpip.Error {
	if err := s.CreateNIC(nic, link); err != nil {
		return err
	}
	gateway := tcpip.ProtocolAddress{
		Protocol:          ipv4.ProtocolNumber,
		AddressWithPrefix: address(config.Gateway).WithPrefix(),
	}
	if err := s.AddProtocolAddress(nic, gateway, stack.AddressProperties{}); err != nil {
		return err
	}
	// The stack accepts packets for any address (promiscuous), and replies from that address (spoofing).
	// It routes every reply through the node, so the pods' addresses need no masquerading.
	if err := s.SetPromiscuousMode(nic, true); err != nil {
		return err
	}
	if err := s.SetSpoofing(nic, true); err != nil {
		return err
	}
	s.SetRouteTable([]tcpip.Route{{Destination: header.IPv4EmptySubnet, Gateway: address(config.Node), NIC: nic}})
	return s.AddStaticNeighbor(nic, ipv4.ProtocolNumber, address(config.Node), linkAddress(config.Node))
}

func address(a netip.Addr) tcpip.Address { return tcpip.AddrFrom4(a.As4()) }

func linkAddress(a netip.Addr) tcpip.LinkAddress {
	return tcpip.LinkAddress(namespace.HardwareAddr(a))
}
