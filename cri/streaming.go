package cri

import (
	"context"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/cri/ocispec"
	"crib/sandbox/api"
)

// Exec, Attach and PortForward move no data. Each returns a URL on the node's
// streaming server, so a session neither ties up gRPC nor depends on this process.

func (r *Runtime) Exec(ctx context.Context, request *cri.ExecRequest) (*cri.ExecResponse, error) {
	exec, err := r.execRequest(request.GetContainerId(), request.GetCmd())
	if err != nil {
		return nil, err
	}
	exec.Streams = streamsOf(request)
	url, err := api.ExecURL.Do(ctx, r.node, exec)
	return &cri.ExecResponse{Url: url}, err
}

func (r *Runtime) Attach(ctx context.Context, request *cri.AttachRequest) (*cri.AttachResponse, error) {
	c, err := r.container(request.GetContainerId())
	if err != nil {
		return nil, err
	}
	attach := api.Attach{ID: c.ID, Streams: streamsOf(request), BeforeStart: c.awaitsAttach()}
	url, err := api.AttachURL.Do(ctx, r.node, attach)
	return &cri.AttachResponse{Url: url}, err
}

func (r *Runtime) PortForward(ctx context.Context, request *cri.PortForwardRequest) (*cri.PortForwardResponse, error) {
	p, err := r.pod(request.GetPodSandboxId())
	if err != nil {
		return nil, err
	}
	url, err := api.PortForwardURL.Do(ctx, r.node, api.PortForward{ID: p.ID, Ports: request.GetPort()})
	return &cri.PortForwardResponse{Url: url}, err
}

// execRequest checks the arguments of an exec, and turns them into a request for the node.
func (r *Runtime) execRequest(containerID string, command []string) (api.Exec, error) {
	c, err := r.container(containerID)
	if err != nil {
		return api.Exec{}, err
	}
	return api.Exec{ID: c.ID, Command: command}, ocispec.CheckCommand(command)
}

type streamRequest interface {
	GetStdin() bool
	GetStdout() bool
	GetStderr() bool
	GetTty() bool
}

func streamsOf(request streamRequest) api.Streams {
	return api.Streams{
		Stdin: request.GetStdin(), Stdout: request.GetStdout(), Stderr: request.GetStderr(), TTY: request.GetTty(),
	}
}
