package cri

import (
	"context"
	"fmt"

	"google.golang.org/protobuf/proto"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/cri/ocispec"
	"crib/internal/cause"
	"crib/internal/record"
	"crib/sandbox/api"
)

// UpdateContainerResources changes the limits that the request names, and keeps the others.
func (r *Runtime) UpdateContainerResources(ctx context.Context, request *cri.UpdateContainerResourcesRequest) (*cri.UpdateContainerResourcesResponse, error) {
	c, err := r.container(request.GetContainerId())
	if err != nil {
		return nil, err
	}
	c.lifecycle.Lock()
	defer c.lifecycle.Unlock()
	if err := r.updateLimits(context.WithoutCancel(ctx), c, request.GetLinux()); err != nil {
		return nil, fmt.Errorf("update container %s: %w", c.ID, err)
	}
	return &cri.UpdateContainerResourcesResponse{}, nil
}

func (r *Runtime) updateLimits(ctx context.Context, c *container, changes *cri.LinuxContainerResources) error {
	if !r.info.Cgroup.Exists() {
		return cause.WrongState.Errorf("%s: %s", ocispec.NotEnforced, r.info.Cgroup.WhyNone)
	}
	if _, err := r.container(c.ID); err != nil { // removed meanwhile
		return err
	}
	r.mu.Lock()
	updated, phase := c.containerRecord, c.status.Phase
	r.mu.Unlock()

	wanted := new(cri.LinuxContainerResources)
	proto.Merge(wanted, updated.resources())
	if len(changes.GetHugepageLimits()) > 0 {
		wanted.HugepageLimits = nil // Merge appends lists
	}
	if limit, swap := wanted.GetMemoryLimitInBytes(), wanted.GetMemorySwapLimitInBytes(); swap > 0 && changes.GetMemoryLimitInBytes() != 0 {
		wanted.MemorySwapLimitInBytes = max(changes.GetMemoryLimitInBytes()+swap-limit, -1) // as much swap as before
	}
	proto.Merge(wanted, changes)
	limits, _, err := ocispec.Resources(wanted, r.info.Cgroup)
	if err != nil {
		return err
	}
	if _, unmet, _ := ocispec.Resources(changes, r.info.Cgroup); unmet != "" {
		return cause.WrongState.Errorf("%s", unmet)
	}
	if phase != api.Created {
		if _, err := api.Limit.Do(ctx, r.node, api.Limits{ID: c.ID, Resources: limits}); err != nil {
			return err
		}
	}

	spec, linux := *updated.Spec, *updated.Spec.Linux // copies: replies under way still read the old ones
	spec.Linux, linux.Resources = &linux, limits
	updated.Spec, updated.Resources = &spec, &message[cri.LinuxContainerResources]{wanted}
	r.mu.Lock()
	c.Spec, c.Resources = updated.Spec, updated.Resources
	r.mu.Unlock()
	return record.Write(recordFile(r.info.Layout.Container(c.ID)), updated)
}

// UpdatePodSandboxResources has nothing to do: the kubelet owns the pod's cgroup, and has changed it already.
func (r *Runtime) UpdatePodSandboxResources(_ context.Context, request *cri.UpdatePodSandboxResourcesRequest) (*cri.UpdatePodSandboxResourcesResponse, error) {
	_, err := r.pod(request.GetPodSandboxId())
	return &cri.UpdatePodSandboxResourcesResponse{}, err
}
