// Package services watches a cluster's Services, to give them names in DNS and
// to publish their node ports.
//
// Read view.go first. dns.go and nodeports.go are the two users of the View.
package services

import (
	"context"
	"fmt"
	"sync"

	core "k8s.io/api/core/v1"
	discovery "k8s.io/api/discovery/v1"
	"k8s.io/client-go/rest"
)

// View is a local, current copy of the cluster's Services and EndpointSlices.
type View struct {
	services *mirror[*core.Service]
	slices   *mirror[*discovery.EndpointSlice]

	mu           sync.Mutex
	zone         zone          // dropped at each change, and rebuilt by the next query
	changed      chan struct{} // closed and replaced at each change
	publications map[NodePort]*publication
}

// Watch returns a View once it has listed the existing objects. The View stays
// current until ctx ends, even across restarts of the API server.
func Watch(ctx context.Context, config *rest.Config) (*View, error) {
	services, slices, err := newSources(config)
	if err != nil {
		return nil, fmt.Errorf("watch Services: %w", err)
	}
	v := newView()
	go v.services.watch(ctx, services)
	go v.slices.watch(ctx, slices)
	if err := v.services.waitForSync(ctx); err != nil {
		return nil, fmt.Errorf("watch Services: %w", err)
	}
	if err := v.slices.waitForSync(ctx); err != nil {
		return nil, fmt.Errorf("watch EndpointSlices: %w", err)
	}
	return v, nil
}

func newView() *View {
	v := &View{changed: make(chan struct{}), publications: map[NodePort]*publication{}}
	v.services = newMirror[*core.Service](v.onChange)
	v.slices = newMirror[*discovery.EndpointSlice](v.onChange)
	return v
}

func (v *View) onChange() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.zone = nil
	close(v.changed)
	v.changed = make(chan struct{})
}

func (v *View) currentZone() zone {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.zone == nil {
		v.zone = newZone(v.services.all(), v.slices.all())
	}
	return v.zone
}
