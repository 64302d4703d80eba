package cluster

import (
	"context"
	"fmt"
	"net/netip"
	"time"

	"crib/lab/cluster/apitrace"
	"crib/lab/folder"
	"crib/lab/objects"
	"crib/lab/pki"
	"crib/lab/programs"
	"crib/lab/supervise"
	"crib/sandbox/api"
)

// stepsOfAdded is the start of an added node. The API server answers by then.
func (c *cluster) stepsOfAdded(report func(Step)) []step {
	n := c.node
	var kubeletStart time.Time
	nodeReady := func(ctx context.Context) error { return n.AwaitReady(ctx, kubeletStart) }
	return []step{
		{do: c.join},
		{do: func(ctx context.Context) error {
			kubelet, err := n.Kubelet(ctx, c.plan.Kubelet, c.plan.Caller)
			if kubeletStart = time.Now(); err == nil {
				c.group.Start(kubelet)
			}
			return err
		}},
		{goal: goal("the API server is ready", programs.APIServer, supervise.Check(func(ctx context.Context) bool {
			return n.ControlPlane.API.OK(ctx, "/readyz")
		}).Poll)},
		{do: func(ctx context.Context) error {
			apitrace.FollowNode(context.WithoutCancel(ctx), n.ControlPlane.API, c.client, c.nodeName())
			return nil
		}},
		{goal: goal("the node is Ready", programs.Kubelet, nodeReady)},
		{do: c.startProxy},
		{goal: goal("pods can run", programs.ControllerManager, n.AwaitUntainted)},
		c.reportServices(report),
	}
}

// join gives the node its certificates and kubeconfigs. Each has the API server at an address of its own:
//
//	the kubelet                 at that of the cluster's DNS, so that a disconnection can tell its packets apart
//	kube-proxy, and plugins     at the first node's
//	this role, and "crib shell" on loopback, by way of the user's network, which no partition cuts
func (c *cluster) join(ctx context.Context) (err error) {
	first, port := c.plan.Joins, c.plan.API.Port()
	if pods := c.info.Addresses.Pods; c.plan.Services.Overlaps(pods) {
		return fmt.Errorf("the Services' range %s overlaps the pods' %s; a cluster with another --service-cidr can have "+
			"more nodes", c.plan.Services, pods)
	}
	theirs := pki.Store(folder.Of(c.info.Layout.First()))
	for _, path := range []func(pki.Store, string) string{pki.Store.Cert, pki.Store.Key} {
		if err := folder.SetLink(path(c.keys, pki.ClusterCA), path(theirs, pki.ClusterCA)); err != nil {
			return err
		}
	}
	if err := c.keys.Issue(c.nodeIdentities()...); err != nil {
		return err
	}
	const plugins = "plugins"
	for _, k := range []struct {
		file, user string
		address    netip.Addr
	}{
		{programs.Kubelet, programs.Kubelet, first.ClusterDNS},
		{programs.Proxy, programs.Proxy, first.Node},
		{plugins, pki.Admin.File, first.Node},
		{pki.Admin.File, pki.Admin.File, loopback},
	} {
		if err := c.keys.WriteKubeconfig(c.keys.Kubeconfig(k.file), c.nodeName(), c.urlAt(k.address), k.user); err != nil {
			return err
		}
	}
	users := netip.AddrPortFrom(loopback, port)
	if err := api.ForwardToUser.Take(context.WithoutCancel(ctx), c.client, users); err != nil {
		return err
	}
	server, err := objects.New(c.keys.Kubeconfig(pki.Admin.File))
	c.node.ControlPlane = c.forNode(server)
	c.node.ControlPlane.PluginKubeconfig = c.keys.Kubeconfig(plugins)
	return err
}
