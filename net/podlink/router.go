// Package podlink joins each pod to the node network by a routed veth pair.
//
// There is no bridge: Services on one need br_netfilter, which a user cannot
// load. Routed traffic always passes netfilter, even from a pod to itself.
//
// Read router.go first, then link.go.
package podlink

import (
	"errors"
	"fmt"
	"io/fs"
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"crib/net/internal/namespace"
)

// A new namespace inherits the host's IPv4 settings, so each one that matters is set explicitly.
var routerSettings = []struct{ name, value string }{
	{"net.ipv4.ip_forward", "1"},
	// Pods cannot reach the node's loopback, nor send from an address that is not theirs.
	{"net.ipv4.conf.all.route_localnet", "0"},
	{"net.ipv4.conf.default.route_localnet", "0"},
	{"net.ipv4.conf.all.rp_filter", "1"},
	{"net.ipv4.conf.default.rp_filter", "1"},
	// Traffic from a pod to itself through a Service (a "hairpin") leaves by the link that it
	// came in on. The kernel must not answer that with an ICMP redirect.
	{"net.ipv4.conf.all.send_redirects", "0"},
	{"net.ipv4.conf.default.send_redirects", "0"},
}

// Router is the node network as the pods' gateway.
type Router struct {
	node      *namespace.Net
	address   netip.Addr
	addresses *pool
}

// NewRouter makes node, which has or will have the given address, route for the pods.
// Call it before node has links, since a link copies the default settings when it is created.
func NewRouter(node *namespace.Net, address netip.Addr) (*Router, error) {
	err := node.Do(func() error {
		for _, setting := range routerSettings {
			if err := namespace.Sysctl(setting.name, setting.value); err != nil {
				return err
			}
		}
		// Links carry only IPv4; lo keeps ::1. A kernel without IPv6 lacks the file.
		if err := namespace.Sysctl("net.ipv6.conf.default.disable_ipv6", "1"); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("make the node a router: %w", err)
	}
	return &Router{node: node, address: address, addresses: newPool()}, nil
}

// Range is where the next pod's address comes from.
func (r *Router) Range() netip.Prefix { return r.addresses.currentRange() }

// SetRange must be called before Connect. Pods that have an address keep it.
func (r *Router) SetRange(pods netip.Prefix) error {
	if !pods.IsValid() || !pods.Addr().Is4() || pods.Bits() > 30 {
		return errors.New("it must be an IPv4 range of /30 or wider")
	}
	pods = pods.Masked()
	// Without this route, traffic for a pod that is gone would follow the default route out of the node.
	unused := &netlink.Route{Dst: namespace.IPNet(pods), Type: unix.RTN_UNREACHABLE}
	if err := r.node.Do(func() error { return netlink.RouteReplace(unused) }); err != nil {
		return fmt.Errorf("add its route: %w", err)
	}
	r.addresses.setRange(pods)
	return nil
}
