package node

import (
	"context"
	"maps"
	"slices"
	"syscall"

	"golang.org/x/sync/errgroup"

	"crib/internal/cause"
	"crib/internal/guard"
	"crib/internal/rpc"
	"crib/sandbox/api"
	"crib/sandbox/container"
)

// container finds a container by its id. The server checks ids first, so an unknown one
// belongs to a container of an earlier node, whose pod ended with that node.
func (n *node) container(id string) (*container.Container, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if c, ok := n.containers[id]; ok {
		return c, nil
	}
	return nil, cause.WrongState.Errorf("container %s is not running", id)
}

func (n *node) allContainers() []*container.Container {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Collect(maps.Values(n.containers))
}

func (n *node) createContainer(ctx context.Context, files api.ContainerFiles) (api.Container, error) {
	p, err := n.pod(files.PodID)
	if err != nil {
		return api.Container{}, err
	}
	c, err := n.runtime.Create(files, p)
	if err != nil {
		return api.Container{}, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.serverGone(ctx) { // see runPod
		return api.Container{}, c.Remove(ctx)
	}
	n.containers[c.ID] = c
	n.observer.ContainerCreated(ctx, files)
	return c.Container, nil
}

func (n *node) startContainer(ctx context.Context, request api.Start) (api.Status, error) {
	c, err := n.container(request.ID)
	if err != nil {
		return api.Status{}, err
	}
	if c.Status().Phase == api.Created {
		n.observer.ContainerStarting(ctx, c.ID)
	}
	err = c.Start(ctx, request)
	return c.Status(), err
}

func (n *node) stopContainer(ctx context.Context, request api.Stop) (api.Status, error) {
	c, err := n.container(request.ID)
	if err != nil {
		return api.Status{}, nil //nolint:nilerr // it has stopped already
	}
	err = c.Stop(ctx, syscall.Signal(request.Signal), request.Grace)
	return c.Status(), err
}

func (n *node) removeContainer(ctx context.Context, id string) (api.Status, error) {
	c, err := n.container(id)
	if err != nil {
		return api.Status{}, nil // it has been removed already
	}
	if err := c.Remove(ctx); err != nil {
		return api.Status{}, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.containers, id)
	n.observer.ContainerRemoved(ctx, id)
	return c.Status(), nil
}

// killContainers kills those that match, all at once, and returns their statuses.
func (n *node) killContainers(ctx context.Context, match func(*container.Container) bool) ([]api.Status, error) {
	containers := slices.DeleteFunc(n.allContainers(), func(c *container.Container) bool { return !match(c) })
	exits := make([]api.Status, len(containers))
	var kills errgroup.Group
	for i, c := range containers {
		kills.Go(guard.ErrFunc(func() error {
			err := c.Kill(ctx)
			exits[i] = c.Status()
			return err
		}))
	}
	err := kills.Wait()
	return exits, err
}

func (n *node) reopenLog(_ context.Context, id string) (rpc.None, error) {
	c, err := n.container(id)
	if err != nil {
		return rpc.None{}, err
	}
	return rpc.None{}, c.ReopenLog()
}

func (n *node) limit(_ context.Context, request api.Limits) (rpc.None, error) {
	c, err := n.container(request.ID)
	if err != nil {
		return rpc.None{}, err
	}
	return rpc.None{}, c.Limit(request.Resources)
}

func (n *node) measure(_ context.Context, ids []string) (map[string]api.Usage, error) {
	var known []*container.Container
	for _, id := range ids {
		if c, err := n.container(id); err == nil {
			known = append(known, c)
		}
	}
	return container.Measure(known)
}

func (n *node) containerStatus(_ context.Context, id string) (api.Status, error) {
	c, err := n.container(id)
	if err != nil {
		return api.Status{}, err
	}
	return c.Status(), nil
}

// statusChanged is called when any container starts or exits.
func (n *node) statusChanged(status api.Status) {
	n.observer.ContainerChanged(status)
	n.watchers.notify(api.Update{Containers: []api.Status{status}})
}
