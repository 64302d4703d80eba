package kube

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"crib/lab/kube/programs"
	"crib/lab/kube/services"
	"crib/sandbox/api"
)

// startProxy starts kube-proxy, and reports whether it did. Without the program nft it records a problem instead.
func (c *cluster) startProxy() bool {
	var path string
	for _, variable := range componentEnv(c.plan.Caller.Env) {
		if value, ok := strings.CutPrefix(variable, "PATH="); ok {
			path = value
		}
	}
	hasNft := func(dir string) bool { return isExecutable(filepath.Join(dir, "nft")) }
	if !slices.ContainsFunc(filepath.SplitList(path), hasNft) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.problems = append(c.problems,
			`kube-proxy is not running, so Service addresses and node ports lead nowhere: it needs the program nft. `+
				`Install the package nftables, then run "crib kube down" and "crib kube up".`)
		return false
	}
	c.start(programs.Proxy)
	return true
}

func isExecutable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// startServices serves the cluster's DNS, and publishes node ports on the user's loopback.
func (c *cluster) startServices(ctx context.Context) (err error) {
	c.view, err = services.Watch(ctx, c.admin.config)
	if err != nil {
		return fmt.Errorf("watch the Services: %w", err)
	}
	go c.view.PublishNodePorts(ctx, func(ctx context.Context, port services.NodePort) error {
		return api.Publish.Take(ctx, c.client, api.Publication{
			Protocol: port.Protocol, Listen: netip.AddrPortFrom(loopback, port.Port), NodePort: port.Port,
		})
	})
	upstream := netip.AddrPortFrom(c.node.Addresses.DNS, 53)
	for _, address := range []netip.Addr{c.node.Addresses.ClusterDNS, c.node.Addresses.Node} {
		if err := c.view.ServeDNS(ctx, netip.AddrPortFrom(address, 53), upstream); err != nil {
			return err
		}
	}
	return nil
}
