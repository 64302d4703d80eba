package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"

	"crib/internal/cause"
	"crib/internal/record"
	"crib/sandbox/api"
)

const (
	defaultAPIPort = 6443
	stateFile      = "cluster.json"
	portsToTry     = 100
)

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// savedState is what a cluster must keep from one start to the next, besides etcd's data and the authorities.
type savedState struct {
	Services netip.Prefix `json:"services"`
	APIPort  uint16       `json:"apiPort"`
}

// chooseAddresses picks the Service range and the API server's address where the plan
// leaves them zero, and publishes the API server's port on the user's network.
func (c *cluster) chooseAddresses(ctx context.Context) error {
	saved, err := record.Read[savedState](c.folder.path(stateFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, record.ErrTorn) {
		return err
	}
	plan := &c.plan
	plan.Services = cmp.Or(plan.Services, saved.Services, netip.MustParsePrefix("10.96.0.0/16"))
	if saved.Services.IsValid() && plan.Services != saved.Services {
		return fmt.Errorf("the cluster's Services are in %s, which cannot change; use another --name", saved.Services)
	}
	sandbox := c.node.Addresses
	if plan.Services.Overlaps(sandbox.Pods) || plan.Services.Contains(sandbox.Node) {
		return fmt.Errorf("the Services' range %s overlaps the pods' %s or the node's %s; give another --service-cidr",
			plan.Services, sandbox.Pods, sandbox.Node)
	}

	publish := func(ip netip.Addr, port uint16) error {
		listen := netip.AddrPortFrom(ip, port)
		return api.Publish.Take(ctx, c.client, api.Publication{Protocol: "tcp", Listen: listen, NodePort: port})
	}
	port := cmp.Or(plan.API.Port(), saved.APIPort, defaultAPIPort)
	err = publish(loopback, port)
	// If the port is taken and the user did not ask for it, look for a free one.
	for try := uint16(0); plan.API.Port() == 0 && errors.Is(err, cause.Exists) && try < portsToTry; try++ {
		port = defaultAPIPort + try
		err = publish(loopback, port)
	}
	if err != nil {
		return fmt.Errorf("the API server: %w", err)
	}
	plan.API = netip.AddrPortFrom(cmp.Or(plan.API.Addr(), loopback), port)
	if plan.API.Addr() != loopback {
		if err := publish(plan.API.Addr(), port); err != nil {
			return fmt.Errorf("the API server: %w", err)
		}
	}
	c.server = "https://" + netip.AddrPortFrom(loopback, port).String()
	return nil
}

// saveState is called only once the API server is ready. Until it has run, the Service range can still change.
func (c *cluster) saveState() error {
	return record.Write(c.folder.path(stateFile), savedState{c.plan.Services, c.plan.API.Port()})
}
