package cri

import (
	"context"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/sandbox/api"
)

// AwaitAttach is an annotation of a container. With the value "true", a client may attach
// before the start, and StartContainer waits until one has. In the plain CRI, Attach comes
// after the start, and so misses a program's first output, or all of it if it exits quickly.
const AwaitAttach = "crib.internal/await-attach"

func (c *container) awaitsAttach() bool { return c.config().GetAnnotations()[AwaitAttach] == "true" }

// StartContainer has the node run the spec that CreateContainer built.
func (r *Runtime) StartContainer(
	ctx context.Context, request *cri.StartContainerRequest,
) (*cri.StartContainerResponse, error) {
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
		// A container that fails to start has exited. Fetch that status now, because the
		// caller may ask for it before the node's Watch feed delivers it.
		status, _ = api.ContainerStatus.Do(ctx, r.node, c.ID)
	}
	r.applyStatus(status)
	return &cri.StartContainerResponse{}, err
}

func (r *Runtime) ReopenContainerLog(
	ctx context.Context, request *cri.ReopenContainerLogRequest,
) (*cri.ReopenContainerLogResponse, error) {
	c, err := r.container(request.GetContainerId())
	if err != nil {
		return nil, err
	}
	_, err = api.ReopenLog.Do(ctx, r.node, c.ID)
	return &cri.ReopenContainerLogResponse{}, err
}
