package cri

// Identity is the full ids and the names of a pod, and perhaps of one of its containers.
type Identity struct {
	PodID, PodName             string
	ContainerID, ContainerName string
}

// Identify looks up a container or else a pod, by an id or the start of one. It is for
// whoever observes the calls. What it cannot find, it leaves empty.
func (r *Runtime) Identify(podID, containerID string) (found Identity) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if containerID != "" {
		c, err := r.containers.find(containerID)
		if err == nil {
			found.ContainerID, found.ContainerName = c.ID, c.config().GetMetadata().GetName()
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
