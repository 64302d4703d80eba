package cri

import "cmp"

// Identity is the full ids and the names of a pod, and perhaps of one of its containers.
type Identity struct {
	PodID, PodName             string
	ContainerID, ContainerName string
	Image                      string // the container's, by the name that its user gave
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
			podID = c.PodID
		}
	}
	if podID != "" {
		p, err := r.pods.find(podID)
		if err == nil {
			found.PodID, found.PodName = p.ID, p.config().GetMetadata().GetName()
		}
	}
	return found
}
