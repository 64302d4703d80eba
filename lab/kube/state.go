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

// stored is what a cluster must keep from one start to the next, besides etcd's data and the authorities.
type stored struct {
	Services netip.Prefix `json:"services"`
	APIPort  uint16       `json:"apiPort"`
}

// settleAddresses fills in what the plan leaves open, and publishes the API server's port.
func (c *cluster) settleAddresses(ctx context.Context) error {
	before, err := record.Read[stored](c.folder.path(stateFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, record.ErrTorn) {
		return err
	}
	plan := &c.plan
	plan.Services = cmp.Or(plan.Services, before.Services, netip.MustParsePrefix("10.96.0.0/16"))
	if before.Services.IsValid() && plan.Services != before.Services {
		return fmt.Errorf("the cluster's Services are in %s, which cannot change; use another --name", before.Services)
	}
	if own := c.node.Addresses; plan.Services.Overlaps(own.Pods) || plan.Services.Contains(own.Node) {
		return fmt.Errorf("the Services' range %s overlaps the pods' %s or the node's %s; give another --service-cidr", plan.Services, own.Pods, own.Node)
	}

	publish := func(ip netip.Addr, port uint16) error {
		return api.Publish.Take(ctx, c.client, api.Publication{Protocol: "tcp", Listen: netip.AddrPortFrom(ip, port), NodePort: port})
	}
	port := cmp.Or(plan.API.Port(), before.APIPort, defaultAPIPort)
	err = publish(loopback, port)
	for try := uint16(0); plan.API.Port() == 0 && errors.Is(err, cause.Exists) && try < portsToTry; try++ {
		port = defaultAPIPort + try
		err = publish(loopback, port)
	}
	plan.API = netip.AddrPortFrom(cmp.Or(plan.API.Addr(), loopback), port)
	if err == nil && plan.API.Addr() != loopback {
		err = publish(plan.API.Addr(), port)
	}
	if err != nil {
		return fmt.Errorf("the API server: %w", err)
	}
	c.server = "https://" + netip.AddrPortFrom(loopback, port).String()
	return nil
}

// saveState waits for the API server, since only that commits the cluster to its range.
func (c *cluster) saveState() error {
	return record.Write(c.folder.path(stateFile), stored{c.plan.Services, c.plan.API.Port()})
}
