package calls

import (
	"cmp"

	"google.golang.org/protobuf/proto"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// Target is the pod, the container and the image that a message names, as far as the message itself says.
type Target struct {
	PodID, PodName, Namespace  string
	ContainerID, ContainerName string
	Image                      string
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
		pod := m.GetConfig().GetMetadata()
		target.PodName, target.Namespace = pod.GetName(), pod.GetNamespace()
	case *cri.PullImageRequest:
		pod := m.GetSandboxConfig().GetMetadata()
		target.PodName, target.Namespace = pod.GetName(), pod.GetNamespace()
	case *cri.CreateContainerRequest:
		target.ContainerName = m.GetConfig().GetMetadata().GetName()
		target.Image = ImageName(m.GetConfig().GetImage())
	}
	if m, ok := message.(namesImage); ok {
		target.Image = ImageName(m.GetImage())
	}
	return target
}

type namesImage interface{ GetImage() *cri.ImageSpec }

// ImageName returns the image's name as the pod's manifest has it, if known. The kubelet otherwise sends only an id.
func ImageName(image *cri.ImageSpec) string {
	return cmp.Or(image.GetUserSpecifiedImage(), image.GetImage())
}

// NamesImage reports whether the method's request is about one image, or one container and so its image.
func NamesImage(name string) bool {
	if IsRequest(name) {
		return false
	}
	_, ok := NewMessage(descriptor(name).Input()).Interface().(namesImage)
	return ok || table[name].Subject == Container
}
