package cri

import (
	"context"
	"fmt"
	"math"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/sandbox/api"
)

func (r *Runtime) StopContainer(ctx context.Context, request *cri.StopContainerRequest) (*cri.StopContainerResponse, error) {
	c, err := r.container(request.GetContainerId())
	if err != nil {
		return &cri.StopContainerResponse{}, ignoreNotFound(err)
	}
	status, err := api.StopContainer.Do(ctx, r.node, api.Stop{ID: c.ID, Signal: int(c.StopSignal), Grace: seconds(request.GetTimeout())})
	if err != nil {
		return nil, fmt.Errorf("stop container %s: %w", c.ID, err)
	}
	r.observe(status)
	return &cri.StopContainerResponse{}, nil
}

// seconds keeps a huge timeout from overflowing into a short one.
func seconds(n int64) time.Duration {
	return time.Duration(min(max(n, 0), math.MaxInt32)) * time.Second
}

func (r *Runtime) RemoveContainer(ctx context.Context, request *cri.RemoveContainerRequest) (*cri.RemoveContainerResponse, error) {
	c, err := r.container(request.GetContainerId())
	if err != nil {
		return &cri.RemoveContainerResponse{}, ignoreNotFound(err)
	}
	return &cri.RemoveContainerResponse{}, r.removeContainer(context.WithoutCancel(ctx), c)
}

func (r *Runtime) removeContainer(ctx context.Context, c *container) error {
	c.lifecycle.Lock()
	defer c.lifecycle.Unlock()
	if _, err := r.container(c.ID); err != nil {
		return ignoreNotFound(err)
	}
	if err := r.discardContainer(ctx, c.ID); err != nil {
		return fmt.Errorf("remove container %s: %w", c.ID, err)
	}
	r.releaseLayers(c)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.containers.remove(c.name(), c.ID)
	r.announceLocked(c.PodID, c.ID, deleted)
	return nil
}

func (r *Runtime) discardContainer(ctx context.Context, id string) error {
	exit, err := api.RemoveContainer.Do(ctx, r.node, id)
	if err != nil {
		return err
	}
	r.observe(exit)
	return removeFolder(r.info.Layout.Container(id))
}
