package cri

import (
	"google.golang.org/protobuf/proto"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/lab/trace"
)

// Identify adds to scope the pod and the container that a request or a response is about.
func (r *Runtime) Identify(scope *trace.Scope, message proto.Message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var podID string
	if m, ok := message.(interface{ GetPodSandboxId() string }); ok {
		podID = m.GetPodSandboxId()
	}
	if m, ok := message.(interface{ GetContainerId() string }); ok {
		if c, err := r.containers.find(m.GetContainerId()); err == nil {
			podID, scope.Container, scope.ContainerName = c.PodID, c.ID, c.config().GetMetadata().GetName()
		}
	}
	switch m := message.(type) {
	case *cri.RunPodSandboxRequest:
		scope.PodName = m.GetConfig().GetMetadata().GetName()
	case *cri.PullImageRequest:
		scope.PodName = m.GetSandboxConfig().GetMetadata().GetName()
	case *cri.CreateContainerRequest:
		scope.ContainerName = m.GetConfig().GetMetadata().GetName()
	}
	if podID == "" {
		return
	}
	if p, err := r.pods.find(podID); err == nil {
		scope.Pod, scope.PodName = p.ID, p.config().GetMetadata().GetName()
	}
}
