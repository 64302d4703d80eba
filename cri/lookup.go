package cri

import (
	"cmp"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// Identity is the full ids and the names of a pod, and perhaps of one of its containers.
type Identity struct {
	PodID, PodName, Namespace  string
	ContainerID, ContainerName string
	Image                      string          // the container's, by the name that its user gave
	Env                        []*cri.KeyValue // the container's, without its image's; it must not be changed
}

// Identify looks up a container and its pod, or else just a pod, by id or id prefix.
// Interceptors use it to tell what a call is about. What it cannot find, it leaves empty.
func (r *Runtime) Identify(podID, containerID string) (found Identity) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if containerID != "" {
		c, err := r.containers.find(containerID)
		if err == nil {
			found.ContainerID, found.ContainerName = c.ID, c.config().GetMetadata().GetName()
			found.Image = cmp.Or(c.config().GetImage().GetUserSpecifiedImage(), c.ImageName)
			found.Env = c.config().GetEnvs()
			podID = c.PodID
		}
	}
	if podID != "" {
		p, err := r.pods.find(podID)
		if err == nil {
			found.PodID, found.PodName = p.ID, p.config().GetMetadata().GetName()
			found.Namespace = p.config().GetMetadata().GetNamespace()
		}
	}
	return found
}
