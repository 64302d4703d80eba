package cri

import (
	"context"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/internal/cause"
)

var errNoCheckpoints = cause.Unsupported.Errorf("crib does not support checkpoint and restore")

func (r *Runtime) CheckpointContainer(
	context.Context, *cri.CheckpointContainerRequest,
) (*cri.CheckpointContainerResponse, error) {
	return nil, errNoCheckpoints
}

func (r *Runtime) CheckpointPod(context.Context, *cri.CheckpointPodRequest) (*cri.CheckpointPodResponse, error) {
	return nil, errNoCheckpoints
}

func (r *Runtime) RestorePod(context.Context, *cri.RestorePodRequest) (*cri.RestorePodResponse, error) {
	return nil, errNoCheckpoints
}
