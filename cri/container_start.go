package cri

import (
	"context"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/sandbox/api"
)

// AwaitAttach is an annotation. With the value "true", a container may be
// attached to once it is created, and StartContainer waits for that. The CRI has
// no other way to see a program's first bytes, or all of a quick one's.
const AwaitAttach = "crib.internal/await-attach"

func (c *container) awaitsAttach() bool { return c.config().GetAnnotations()[AwaitAttach] == "true" }

func (r *Runtime) StartContainer(ctx context.Context, request *cri.StartContainerRequest) (*cri.StartContainerResponse, error) {
	c, err := r.container(request.GetContainerId())
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	spec := c.Spec
	r.mu.Unlock()
	status, err := api.StartContainer.Do(ctx, r.node, api.Start{
		ID: c.ID, Spec: spec, LogPath: c.LogPath,
		Stdin: c.config().GetStdin(), StdinOnce: c.config().GetStdinOnce(), AwaitClient: c.awaitsAttach(),
	})
	if err != nil {
		// A failed start is an exit. The caller will look for it at once, maybe before the watch has it.
		status, _ = api.ContainerStatus.Do(ctx, r.node, c.ID)
	}
	r.observe(status)
	return &cri.StartContainerResponse{}, err
}

func (r *Runtime) ReopenContainerLog(ctx context.Context, request *cri.ReopenContainerLogRequest) (*cri.ReopenContainerLogResponse, error) {
	c, err := r.container(request.GetContainerId())
	if err != nil {
		return nil, err
	}
	_, err = api.ReopenLog.Do(ctx, r.node, c.ID)
	return &cri.ReopenContainerLogResponse{}, err
}
