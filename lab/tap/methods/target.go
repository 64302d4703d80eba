package methods

import (
	"google.golang.org/protobuf/proto"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// Target is the pod and the container that a message names, as far as the message itself says.
type Target struct {
	PodID, PodName             string
	ContainerID, ContainerName string
}

// TargetOf reads a request or a reply, which may be nil.
func TargetOf(message proto.Message) (target Target) {
	if m, ok := message.(interface{ GetPodSandboxId() string }); ok {
		target.PodID = m.GetPodSandboxId()
	}
	if m, ok := message.(interface{ GetContainerId() string }); ok {
		target.ContainerID = m.GetContainerId()
	}
	switch m := message.(type) {
	case *cri.RunPodSandboxRequest:
		target.PodName = m.GetConfig().GetMetadata().GetName()
	case *cri.PullImageRequest:
		target.PodName = m.GetSandboxConfig().GetMetadata().GetName()
	case *cri.CreateContainerRequest:
		target.ContainerName = m.GetConfig().GetMetadata().GetName()
	}
	return target
}
