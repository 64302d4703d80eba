package node

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"crib/internal/cause"
	"crib/internal/rpc"
	"crib/sandbox/api"
	"crib/sandbox/container"
	"crib/sandbox/pod"
)

func (n *node) pod(id string) (*pod.Pod, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if p, ok := n.pods[id]; ok {
		return p, nil
	}
	return nil, cause.WrongState.Errorf("pod %s is stopped", id)
}

func (n *node) runPod(ctx context.Context, spec api.PodSpec) (api.Pod, error) {
	p, err := pod.Run(spec, n.network)
	if err != nil {
		return api.Pod{}, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	// If the server died during this call, the next one may have listed the node's pods
	// already. It would never learn of this one, so undo it.
	if n.serverGone(ctx) {
		return api.Pod{}, p.Stop()
	}
	n.pods[p.ID] = p
	if !p.IsForeign {
		n.observer.PodStarted(ctx, p.Pod)
	}
	return p.Pod, nil
}

func (n *node) stopPod(ctx context.Context, id string) ([]api.Status, error) {
	p, err := n.pod(id)
	if err != nil {
		return nil, nil // it has stopped already
	}
	ctx = context.WithoutCancel(ctx) // a server that dies now must not leave the pod half stopped
	exits, err := n.killContainers(ctx, func(c *container.Container) bool { return c.Pod == p })
	if err != nil {
		return nil, err
	}
	if err := p.Stop(); err != nil {
		return nil, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.pods, id)
	if !p.IsForeign {
		n.observer.PodStopped(ctx)
		n.watchers.notify(api.Update{StoppedPods: []string{id}}) // the server that asked may be gone
	}
	return exits, nil
}

func (n *node) hostPorts(context.Context, rpc.None) ([]api.HostPort, error) {
	n.mu.Lock()
	pods := slices.Collect(maps.Values(n.pods))
	n.mu.Unlock()
	var ports []api.HostPort
	for _, p := range pods {
		ports = append(ports, p.HostPorts()...)
	}
	slices.SortStableFunc(ports, func(a, b api.HostPort) int {
		return cmp.Or(cmp.Compare(a.Port.Host, b.Port.Host), cmp.Compare(a.PodID, b.PodID))
	})
	return ports, nil
}

func (n *node) podTraffic(_ context.Context, id string) (api.Traffic, error) {
	p, err := n.pod(id)
	if err != nil {
		return api.Traffic{}, err
	}
	return p.Traffic()
}
