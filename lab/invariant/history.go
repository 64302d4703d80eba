package invariant

import (
	"slices"
	"strings"
	"time"

	core "k8s.io/api/core/v1"

	"crib/lab/fault"
	"crib/lab/trace"
)

// History is all that is known of a run so far.
type History struct {
	Node   string // see On
	Events []trace.Event
	Pods   []Pod
	// FromAPI says that the pods come from the API server. Otherwise they come from the kubelet's own list, which it
	// loses when it restarts.
	FromAPI bool
	// Panic is the line of the kubelet's log that says why it crashed, if it did.
	Panic string
	// KubeletLog is the end of the kubelet's log. With no API server, it is the only record of why a volume cannot be
	// mounted.
	KubeletLog string
	// Faults are the rules as fault.List returns them now. The trace does not tell whether one is still in force.
	Faults []fault.State
	// DriversDown names the user's drivers that have registered, and are not running now.
	DriversDown []string
}

// Pod is one pod over time.
type Pod struct {
	UID      string // as in CRI calls; a static pod's mirror pod has a different one
	Versions []Version
	Gone     bool
	GoneAt   time.Time // when it was first seen to be gone
	Kept     []string  // what the kubelet's folder still has of a pod that is gone
}

// Version is a pod as it was seen at some time.
type Version struct {
	*core.Pod
	Seen time.Time
}

// Latest returns the pod as it was last seen.
func (p Pod) Latest() *core.Pod { return p.Versions[len(p.Versions)-1].Pod }

// isStatic reports whether the pod comes from a file. What the API server has of it is then only a mirror.
func (p Pod) isStatic() bool {
	return string(p.Latest().UID) != p.UID || p.Latest().Annotations["kubernetes.io/config.source"] == "file"
}

// isAbout reports whether an event names the pod.
func (p Pod) isAbout(e trace.Event) bool {
	return e.PodName == p.Latest().Name && e.Namespace == p.Latest().Namespace
}

// ever reports whether something is true of any version of the pod.
// Any part of the spec can change, since a static pod's file may fix its UID.
func (p Pod) ever(is func(*core.Pod) bool) bool {
	return slices.ContainsFunc(p.Versions, func(v Version) bool { return is(v.Pod) })
}

// specOf returns the container with that name, or one without a name for an ephemeral container.
func specOf(pod *core.Pod, name string) (spec core.Container, isInit bool) {
	for i, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if c.Name == name {
			return c, i < len(pod.Spec.InitContainers)
		}
	}
	return spec, false
}

func isSidecar(init core.Container) bool {
	return init.RestartPolicy != nil && *init.RestartPolicy == core.ContainerRestartPolicyAlways
}

// hooksOf returns a container's hooks. One that it does not have is empty.
func hooksOf(spec core.Container) (postStart, preStop core.LifecycleHandler) {
	if spec.Lifecycle != nil && spec.Lifecycle.PostStart != nil {
		postStart = *spec.Lifecycle.PostStart
	}
	if spec.Lifecycle != nil && spec.Lifecycle.PreStop != nil {
		preStop = *spec.Lifecycle.PreStop
	}
	return postStart, preStop
}

func isFinished(pod *core.Pod) bool {
	return pod.Status.Phase == core.PodSucceeded || pod.Status.Phase == core.PodFailed
}

func statusesOf(pod *core.Pod) []core.ContainerStatus {
	s := pod.Status
	return slices.Concat(s.InitContainerStatuses, s.ContainerStatuses, s.EphemeralContainerStatuses)
}

// idOf returns the runtime's id of a container.
func idOf(status core.ContainerStatus) string {
	_, id, _ := strings.Cut(status.ContainerID, "://")
	return id
}
