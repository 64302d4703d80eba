package kube

import (
	"crypto/tls"

	"k8s.io/client-go/util/cert"

	"crib/lab/kube/addons"
)

// prepareAddons comes before the API server starts, since that at once looks for the metrics API of the last start.
func (c *cluster) prepareAddons() error {
	f := c.folder
	serving, err := tls.LoadX509KeyPair(f.cert(metricsServing), f.key(metricsServing))
	if err != nil {
		return err
	}
	callers, err := cert.NewPool(f.cert(frontProxyCA))
	if err != nil {
		return err
	}
	c.addons, err = addons.New(addons.Config{
		Without: c.plan.Without, Client: c.objects, Node: c.nodeName, Publish: c.publish,
		MetricsTLS: &tls.Config{
			Certificates: []tls.Certificate{serving}, ClientCAs: callers, ClientAuth: tls.RequireAndVerifyClientCert,
		},
	})
	return err
}
