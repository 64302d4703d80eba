package cluster

import (
	"context"
	"crypto/tls"
	"net/netip"

	"k8s.io/client-go/util/cert"

	"crib/lab/cluster/addons"
	"crib/lab/cluster/apitrace"
	"crib/lab/cluster/services"
	"crib/lab/pki"
	"crib/sandbox/api"
)

// startExtras starts what crib itself does for a cluster, as goroutines of this process.
func (c *cluster) startExtras(start context.Context) error {
	ctx := context.WithoutCancel(start)
	apitrace.FollowNode(ctx, c.controlPlane.api, c.client, c.nodeName())
	apitrace.FollowEvents(ctx, c.controlPlane.api, c.client)
	if err := c.controlPlane.correctServicePort(start); err != nil {
		return err
	}
	if err := c.node.ApplyPolicies(start); err != nil {
		return err
	}
	if err := c.addons.Start(ctx); err != nil {
		return err
	}
	return c.startServices(ctx)
}

// prepareAddons comes before the API server starts, since that at once looks for the metrics API of the last start.
func (c *cluster) prepareAddons(context.Context) error {
	serving, err := tls.LoadX509KeyPair(c.keys.Cert(metricsServing), c.keys.Key(metricsServing))
	if err != nil {
		return err
	}
	callers, err := cert.NewPool(c.keys.Cert(pki.FrontProxyCA))
	if err != nil {
		return err
	}
	c.addons, err = addons.New(addons.Config{
		Without: c.plan.Spec.Without, Client: c.controlPlane.api, Node: c.nodeName(), Layout: c.info.Layout,
		Publish: c.publish,
		MetricsTLS: &tls.Config{
			Certificates: []tls.Certificate{serving}, ClientCAs: callers, ClientAuth: tls.RequireAndVerifyClientCert,
		},
	})
	return err
}

// startServices serves the cluster's DNS, and publishes node ports on the user's loopback.
func (c *cluster) startServices(ctx context.Context) (err error) {
	c.view, err = services.Watch(ctx, c.controlPlane.api)
	if err != nil {
		return err
	}
	go c.view.PublishNodePorts(ctx, func(ctx context.Context, port services.NodePort) error {
		return c.publish(ctx, api.Publication{
			Protocol: port.Protocol, Listen: netip.AddrPortFrom(loopback, port.Port), NodePort: port.Port,
		})
	})
	upstream := netip.AddrPortFrom(c.info.Addresses.DNS, 53)
	for _, address := range []netip.Addr{c.info.Addresses.ClusterDNS, c.info.Addresses.Node} {
		if err := c.view.ServeDNS(ctx, netip.AddrPortFrom(address, 53), upstream); err != nil {
			return err
		}
	}
	return nil
}
