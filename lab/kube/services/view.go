// Package services follows a cluster's Services, to give them names in DNS and
// to publish their node ports.
package services

import (
	"context"
	"fmt"
	"sync"

	core "k8s.io/api/core/v1"
	discovery "k8s.io/api/discovery/v1"
	"k8s.io/client-go/rest"
)

// View follows the cluster's Services and EndpointSlices.
type View struct {
	services *mirror[*core.Service]
	slices   *mirror[*discovery.EndpointSlice]

	mu           sync.Mutex
	zone         zone          // nil from a change until the next query
	changed      chan struct{} // closed and replaced at each change
	publications map[NodePort]*publication
}

// Watch returns once the view has synced. The view keeps up, through restarts
// of the API server too, until ctx ends.
func Watch(ctx context.Context, config *rest.Config) (*View, error) {
	services, slices, err := newSources(config)
	if err != nil {
		return nil, fmt.Errorf("watch Services: %w", err)
	}
	v := newView()
	go v.services.follow(ctx, services)
	go v.slices.follow(ctx, slices)
	if err := v.services.awaitSync(ctx); err != nil {
		return nil, fmt.Errorf("watch Services: %w", err)
	}
	if err := v.slices.awaitSync(ctx); err != nil {
		return nil, fmt.Errorf("watch EndpointSlices: %w", err)
	}
	return v, nil
}

func newView() *View {
	v := &View{changed: make(chan struct{}), publications: map[NodePort]*publication{}}
	v.services = newMirror[*core.Service](v.noteChange)
	v.slices = newMirror[*discovery.EndpointSlice](v.noteChange)
	return v
}

func (v *View) noteChange() {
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
