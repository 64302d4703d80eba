// Package addons gives a cluster what a cloud would: volumes for claims, the metrics API, and load balancers.
// They are goroutines of the kube role, so there is no image to pull and no pod to wait for.
//
// Read addons.go first, then storage.go, which is the shortest controller.
package addons

import (
	"context"
	"crypto/tls"
	"fmt"
	"slices"

	"crib/lab/objects"
	"crib/lab/spec"
	"crib/sandbox/api"
	"crib/sandbox/layout"
)

// Config is what the add-ons need of a cluster.
type Config struct {
	Without    []string
	Client     *objects.Client
	Node       string // the first
	Layout     layout.Layout
	MetricsTLS *tls.Config // admits only the API server
	// Publish opens a port of the user's, and keeps it open until ctx ends.
	Publish func(ctx context.Context, p api.Publication) error
}

// Set is the add-ons of one cluster. They last as long as the process.
type Set struct {
	config    Config
	loops     loops
	balancers balancers
}

// New opens the port of the metrics API. It needs no API server yet.
func New(config Config) (*Set, error) {
	s := &Set{config: config, balancers: balancers{client: config.Client, publish: config.Publish}}
	if !s.has(spec.Metrics) {
		return s, nil
	}
	if err := serveMetrics(config.Client, config.MetricsTLS); err != nil {
		return nil, fmt.Errorf("serve the metrics API: %w", err)
	}
	return s, nil
}

func (s *Set) has(name string) bool { return !slices.Contains(s.config.Without, name) }

// Start starts the add-ons that are wanted. For the others, it removes what an earlier start has left.
func (s *Set) Start(ctx context.Context) error {
	client := s.config.Client
	volumes := s.storage()
	for _, addon := range []struct {
		name          string
		start, remove func(context.Context) error
	}{
		{spec.Storage, func(ctx context.Context) error { return volumes.start(ctx, &s.loops) }, volumes.remove},
		{spec.Metrics, metrics{client}.register, metrics{client}.unregister},
		{spec.LoadBalancer, func(ctx context.Context) error { return s.balancers.start(ctx, &s.loops) }, s.balancers.remove},
	} {
		step := addon.remove
		if s.has(addon.name) {
			step = addon.start
		}
		if err := step(ctx); err != nil {
			return fmt.Errorf("set up the add-on %s: %w", addon.name, err)
		}
	}
	return nil
}

func (s *Set) storage() storage { return storage{s.config.Client, s.config.Node, s.config.Layout} }

// NodesChanged follows the addition or the removal of a node.
func (s *Set) NodesChanged(ctx context.Context) error {
	if !s.has(spec.Storage) {
		return nil
	}
	return s.storage().allowNodes(ctx)
}

// Problems returns a line for each object that an add-on cannot serve.
func (s *Set) Problems() []string { return s.loops.problems() }

// Ports returns those of the load balancers.
func (s *Set) Ports() []Port { return s.balancers.list() }
