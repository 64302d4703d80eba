// Package nodenet assembles the sandbox's network:
//
//	pod --podlink-- node network --slirp--> user's network
//	                      ^-------ports-------'
//
// The process stays in the user's network namespace, where it needs no privileges. To work in another,
// it moves one thread there, and discards that thread afterwards. The network lasts as long as the process.
//
// Read nodenet.go first, then link.go, which connects a pod, and switch.go, which connects several nodes.
package nodenet

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"

	"github.com/vishvananda/netlink"

	"crib/net/dns"
	"crib/net/hostport"
	"crib/net/internal/namespace"
	"crib/net/podlink"
	"crib/net/ports"
	"crib/net/slirp"
)

// HostName resolves to the user's loopback, if that is allowed.
const HostName = "host.crib.internal"

// Errors for errors.Is.
var (
	ErrPortTaken      = ports.ErrTaken
	ErrPrivilegedPort = ports.ErrPrivileged
	ErrInvalidPort    = ports.ErrInvalid
	ErrNoAddress      = podlink.ErrNoAddress
)

var localhost = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// Options configure Start.
type Options struct {
	Namespace         string // a fresh network namespace
	AllowHostLoopback bool
	// Address and Pods are the Place of an added node. Without them, Start chooses ranges.
	Address netip.Addr
	Pods    netip.Prefix
}

// Addresses are those that the sandbox's programs need to be told.
type Addresses struct {
	Node, DNS netip.Addr
	Host      netip.Addr // HostName's address; zero unless allowed
	Pods      netip.Prefix
	// ClusterDNS is free for a cluster's DNS server. On the node's address, a pod's host port 53 would hide it.
	ClusterDNS netip.Addr
}

// Network is the node network. Its methods are safe to call in parallel.
type Network struct {
	node      *namespace.Net
	uplink    slirp.Config
	dns       dns.Config
	router    *podlink.Router
	hostPorts *hostport.Table
	isAdded   bool
	hasSwitch atomic.Bool
	others    func() (*nodeSwitch, error) // makes it the first time
}

// Start turns an empty network namespace into the node network.
func Start(options Options) (*Network, error) {
	n, err := start(options)
	if err != nil {
		return nil, fmt.Errorf("start the network: %w", err)
	}
	return n, nil
}

func (o Options) place() (address netip.Addr, pods netip.Prefix, _ error) {
	if o.Address.IsValid() {
		return o.Address, o.Pods, nil
	}
	taken, err := userRanges()
	subnet, pods := chooseRanges(taken)
	return nth(subnet, firstNode), pods, err
}

func start(options Options) (*Network, error) {
	address, pods, err := options.place()
	if err != nil {
		return nil, err
	}
	subnet := netip.PrefixFrom(address, defaultSubnet.Bits()).Masked()
	gateway := nth(subnet, 2) // .2, .3 and .100 are the addresses that QEMU and slirp4netns use
	n := &Network{
		uplink: slirp.Config{
			Subnet:            subnet,
			Node:              address,
			Gateway:           gateway,
			AllowHostLoopback: options.AllowHostLoopback,
		},
		dns: dns.Config{Address: nth(subnet, 3), ResolvConf: "/etc/resolv.conf", HostName: HostName},
	}
	n.isAdded, n.others = options.Address.IsValid(), sync.OnceValues(n.newSwitch)
	if options.AllowHostLoopback {
		n.dns.Host = gateway
	}
	n.node, err = namespace.Open(options.Namespace)
	if err != nil {
		return nil, err
	}
	if err := n.node.KeepThread(); err != nil {
		return nil, err
	}
	n.router, err = podlink.NewRouter(n.node, n.uplink.Node)
	if err != nil {
		return nil, err
	}
	if err := slirp.Start(n.node, n.uplink); err != nil {
		return nil, err
	}
	if err := n.SetPodRange(pods); err != nil {
		return nil, err
	}
	if err := n.startDNS(); err != nil {
		return nil, err
	}
	n.hostPorts = hostport.NewTable(n.node, n.uplink.Node)
	return n, nil
}

func (n *Network) startDNS() error {
	own := []netip.Addr{n.dns.Address}
	if !n.isAdded {
		own = append(own, n.clusterDNS())
	}
	for _, ip := range own {
		// With host scope, it is never chosen as a packet's source address, or taken for the node's address.
		address := &netlink.Addr{IPNet: namespace.Single(ip), Scope: int(netlink.SCOPE_HOST)}
		if err := n.node.Do(func() error { return netlink.AddrAdd(namespace.Loopback(), address) }); err != nil {
			return fmt.Errorf("add the DNS address %s: %w", ip, err)
		}
	}
	return dns.Start(n.node, n.dns)
}

func (n *Network) clusterDNS() netip.Addr { return nth(n.uplink.Subnet, 10) }

func (n *Network) Addresses() Addresses {
	return Addresses{
		Node: n.uplink.Node, DNS: n.dns.Address, Host: n.dns.Host, Pods: n.router.Range(),
		ClusterDNS: n.clusterDNS(),
	}
}

// SetPodRange gives later pods their addresses from pods. Earlier ones keep working.
func (n *Network) SetPodRange(pods netip.Prefix) error {
	if now := n.router.Range(); now.IsValid() && pods != now && (n.isAdded || n.hasSwitch.Load()) {
		return fmt.Errorf("set the pod range to %s: the other nodes route %s to this one", pods, now)
	}
	for _, other := range append([]netip.Prefix{n.uplink.Subnet}, reserved...) {
		if pods.Overlaps(other) {
			return fmt.Errorf("set the pod range to %s: it overlaps %s, which is reserved", pods, other)
		}
	}
	if err := n.router.SetRange(pods); err != nil {
		return fmt.Errorf("set the pod range to %s: %w", pods, err)
	}
	return nil
}

// Listen opens a TCP listener inside the node network.
func (n *Network) Listen(address netip.AddrPort) (net.Listener, error) {
	return n.node.ListenTCP(address)
}

// Publish opens a listener in the user's network that leads to target, as the
// node network sees it. A zero or wildcard address to listen on means 127.0.0.1.
func (n *Network) Publish(listen, target netip.AddrPort, protocol string) (io.Closer, error) {
	address := listen.Addr().Unmap()
	if !address.IsValid() || address.IsUnspecified() {
		address = localhost
	}
	listen = netip.AddrPortFrom(address, listen.Port())
	return ports.Publish(n.node, ports.Forward{Protocol: protocol, Listen: listen, Target: target})
}

// DialLoopback connects to port on 127.0.0.1, or else on ::1, in the network namespace at path.
func DialLoopback(ctx context.Context, path string, port uint16) (*net.TCPConn, error) {
	inside, err := namespace.Open(path)
	if err != nil {
		return nil, err
	}
	defer inside.Close()
	conn, err4 := inside.Dial(ctx, "tcp", netip.AddrPortFrom(localhost, port))
	if err4 == nil {
		return conn.(*net.TCPConn), nil
	}
	conn, err6 := inside.Dial(ctx, "tcp", netip.AddrPortFrom(netip.IPv6Loopback(), port))
	if err6 != nil {
		return nil, fmt.Errorf("%w; %w", err4, err6)
	}
	return conn.(*net.TCPConn), nil
}
