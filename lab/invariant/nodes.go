package invariant

import (
	"cmp"
	"slices"
	"strings"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"crib/lab/event"
	"crib/lab/programs"
	"crib/lab/trace"
)

// On returns the part of a cluster's history that bears on one node. The first node has the control plane.
func (h History) On(node, first string) History {
	h.Node = node
	h.Pods = slices.DeleteFunc(slices.Clone(h.Pods), func(p Pod) bool {
		return cmp.Or(p.Latest().Spec.NodeName, first) != node
	})
	h.Events = slices.DeleteFunc(slices.Clone(h.Events), func(e trace.Event) bool {
		return e.Node != node && (e.Node != first || !isOfControlPlane(e))
	})
	return h
}

// isOfControlPlane reports whether an event of the first node bears on the others too.
func isOfControlPlane(e trace.Event) bool {
	if e.Kind != trace.Node {
		return e.Kind == trace.Notice && e.Caller != trace.Kubelet
	}
	switch component, _, _ := strings.Cut(e.Text, " "); event.Name(e.Action) {
	case event.KubeStop, event.KubeStart, event.KubeRestart:
		return component != programs.Kubelet && component != programs.Proxy
	case event.Partition, event.Reconnect:
		return true
	}
	return false
}

// oneIdentity compares by time, since the order of the trace is exact only within a node.
func oneIdentity(r *replay, pod Pod) *Breach {
	if owner := meta.GetControllerOfNoCopy(pod.Latest()); owner == nil || owner.Kind != "StatefulSet" {
		return nil
	}
	for _, other := range r.otherNodes {
		for _, earlier := range other.Pods {
			isNamesake := earlier.Latest().Name == pod.Latest().Name && earlier.Latest().Namespace == pod.Latest().Namespace
			if !isNamesake || !wasLetGo(earlier.Latest()) {
				continue
			}
			for _, old := range other.instancesOf(earlier) {
				for _, c := range r.instancesOf(pod) {
					began := r.timeOf(c.started)
					if other.timeOf(old.started).Before(began) && (old.isRunning() || other.timeOf(old.ended).After(began)) {
						b := r.breach("a StatefulSet's pod has started while it still ran on another node", pod, c.name, c.started)
						b.Events = append(other.eventsAt([]int{old.started}), b.Events...)
						return b
					}
				}
			}
		}
	}
	return nil
}

// wasLetGo reports whether a pod's kubelet has said that it has ended, as it does before it deletes one.
// A pod that is deleted by force is still running, or is marked as failed by the garbage collector.
func wasLetGo(pod *core.Pod) bool {
	return isFinished(pod) && !slices.ContainsFunc(pod.Status.Conditions, func(c core.PodCondition) bool {
		return c.Reason == "DeletionByPodGC"
	})
}
