package cri

import (
	"context"
	"net"
	"net/netip"

	"crib/images"
	"crib/internal/rpc"
	"crib/net/ports"
	"crib/sandbox/api"
	"crib/sandbox/layout"
)

// Open rebuilds the server's state from the records on disk and from what the node runs.
// It then follows the node's changes until ctx ends.
func Open(ctx context.Context, node *rpc.Client) (*Runtime, *Images, error) {
	info, err := api.Info.Do(ctx, node, rpc.None{})
	if err != nil {
		return nil, nil, err
	}
	r := &Runtime{
		node: node, info: info,
		pods: newIndex[*pod]("pod"), containers: newIndex[*container]("container"), listeners: map[listener]View{},
	}
	opened := make(chan error)
	go r.watchNode(ctx, opened)
	if err := <-opened; err != nil {
		return nil, nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.pods.items {
		r.watchOwner(p)
	}
	return r, &Images{store: r.images, runtime: r}, nil
}

// Node describes the sandbox, as it was when the server started.
func (r *Runtime) Node() api.NodeInfo { return r.info }

// watchNode reads the node's Watch feed. The first update lists all that the node has: watchNode
// loads the state from it, and sends the outcome to opened. Later updates are changes.
// It never reconnects, because the feed ends only with the node, whose exit ends this process too.
func (r *Runtime) watchNode(ctx context.Context, opened chan<- error) {
	first := true
	for update, err := range api.Watch.Follow(ctx, r.node, rpc.None{}) {
		if first {
			first = false
			if err == nil {
				err = r.load(ctx, update)
			}
			opened <- err
		}
		if err != nil {
			return
		}
		for _, status := range update.Containers {
			r.applyStatus(status)
		}
		for _, id := range update.StoppedPods {
			r.applyPodStop(id)
		}
	}
}

func (r *Runtime) openImages() (err error) {
	options := images.Options{Dir: r.info.Layout.Images(), Shared: r.info.Options.SharedImages}
	if l := r.info.Layout; l.Node != "" {
		options.Peers.First = l.First().Images()
	}
	options.Peers.Added = func() (dirs []string) {
		for _, node := range r.info.Layout.AllAdded() {
			dirs = append(dirs, node.Images())
		}
		return dirs
	}
	options.Node = func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
		return ports.DialFrom(ctx, layout.NodeNetwork, to)
	}
	for _, flag := range r.info.Options.RegistryMirrors {
		mirror, err := images.ParseMirror(flag)
		if err != nil {
			return err
		}
		options.Mirrors = append(options.Mirrors, mirror)
	}
	for _, c := range r.containers.items {
		options.InUse = append(options.InUse, c.Layers...)
	}
	r.images, err = images.Open(options)
	return err
}

// applyStatus stores a status from the node, and publishes its events. A status comes both in the
// reply to a call and on the Watch feed, in either order, so one that is not newer is ignored.
func (r *Runtime) applyStatus(status api.Status) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c, ok := r.containers.items[status.ID]
	if !ok || status.Phase <= c.status.Phase {
		return
	}
	before := c.status.Phase
	c.status = status
	if before == api.Created && !status.StartedAt.IsZero() {
		r.publishEventLocked(c.PodID, c, started)
	}
	if status.Phase == api.Exited {
		r.publishEventLocked(c.PodID, c, stopped)
	}
}

// applyPodStop marks a pod as stopped. That too comes both in a reply and on the feed.
func (r *Runtime) applyPodStop(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if p, ok := r.pods.items[id]; ok && p.running != nil {
		p.running = nil
		r.publishEventLocked(id, nil, stopped)
	}
}
