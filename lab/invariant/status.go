package invariant

import (
	"slices"
	"strings"
	"time"

	core "k8s.io/api/core/v1"

	"crib/lab/trace"
)

func isFinished(pod *core.Pod) bool {
	return pod.Status.Phase == core.PodSucceeded || pod.Status.Phase == core.PodFailed
}

func statusesOf(pod *core.Pod) []core.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

func monotonic(r *replay) *Breach {
	for _, pod := range r.Pods {
		if !r.FromAPI || string(pod.Latest().UID) != pod.UID { // a static pod's mirror is made afresh
			continue
		}
		restarts := map[string]int32{}
		for i, v := range pod.Versions {
			if before := pod.Versions[max(i-1, 0)]; isFinished(before.Pod) && v.Status.Phase != before.Status.Phase {
				return r.breach("a finished pod changes its phase", pod, "", r.changesOf(pod, "phase")...)
			}
			for _, status := range statusesOf(v.Pod) {
				// The API lets a count be lost when the node restarts.
				if status.RestartCount < restarts[status.Name] && !r.hasBooted(pod.Versions[0].Seen, v.Seen) {
					changes := r.changesOf(pod, status.Name+".restartCount")
					return r.breach("a restart count falls", pod, status.Name, changes...)
				}
				restarts[status.Name] = status.RestartCount
			}
		}
	}
	return nil
}

func (r *replay) hasBooted(from, to time.Time) bool {
	return slices.ContainsFunc(r.Events, func(e trace.Event) bool {
		return e.Kind == trace.Node && e.Action == trace.Boot && e.Time.After(from) && e.Time.Before(to)
	})
}

// changesOf returns the events in which a field of the pod's status has changed.
func (r *replay) changesOf(pod Pod, field string) (indexes []int) {
	for i, e := range r.Events {
		isOfPod := e.PodName == pod.Latest().Name && e.Namespace == pod.Latest().Namespace
		if isOfPod && slices.ContainsFunc(e.Changes, func(c trace.Change) bool { return c.Field == field }) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func converges(r *replay) *Breach {
	for _, pod := range r.Pods {
		if pod.Gone {
			continue
		}
		instances := r.instancesOf(pod)
		how, container := disagreement(pod.Latest(), instances)
		if how == "" {
			how, container = standstill(pod.Latest(), instances)
		}
		if how != "" {
			return r.breach(how, pod, container)
		}
	}
	return nil
}

// disagreement compares a pod's status with the runtime.
func disagreement(pod *core.Pod, instances []*instance) (how, container string) {
	running := map[string]string{}
	for _, c := range instances {
		if c.isRunning() {
			running[c.name] = c.id
		}
	}
	for _, status := range statusesOf(pod) {
		_, id, _ := strings.Cut(status.ContainerID, "://")
		switch actual := running[status.Name]; {
		case actual != "" && isFinished(pod):
			return "a container of a finished pod is running", status.Name
		case actual != "" && (status.State.Running == nil || id != actual):
			return "a running container is not reported as running", status.Name
		case actual == "" && status.State.Running != nil:
			return "a container that has ended is reported as running", status.Name
		}
	}
	appRuns := slices.ContainsFunc(pod.Spec.Containers, func(c core.Container) bool { return running[c.Name] != "" })
	for _, status := range pod.Status.InitContainerStatuses {
		if spec, _ := specOf(pod, status.Name); appRuns && !isSidecar(spec) && status.State.Waiting != nil {
			return "a running pod is reported as waiting for an init container", status.Name
		}
	}
	return "", ""
}

// endedOnPurpose are the reasons for which a kubelet may end a pod that it has started.
var endedOnPurpose = []string{"", "Evicted", "Preempting", "DeadlineExceeded", "Terminated", "NodeShutdown"}

// standstill finds what should have happened to a pod, and has not.
func standstill(pod *core.Pod, instances []*instance) (how, container string) {
	switch {
	case pod.DeletionTimestamp != nil && len(pod.Finalizers) == 0:
		return "a deleted pod stays", ""
	case isFinished(pod) && len(instances) > 0 && !slices.Contains(endedOnPurpose, pod.Status.Reason):
		return "a pod that has run is rejected with " + pod.Status.Reason, ""
	case isFinished(pod):
		return "", ""
	}
	isAtWork := func(status core.ContainerStatus) bool {
		return status.State.Running != nil || status.State.Waiting != nil && status.State.Waiting.Reason == "CrashLoopBackOff"
	}
	for _, status := range pod.Status.InitContainerStatuses {
		spec, _ := specOf(pod, status.Name)
		if isSidecar(spec) && !isAtWork(status) && pod.Status.Phase == core.PodRunning {
			return "a sidecar is not started again", status.Name
		}
		if isAtWork(status) && (!isSidecar(spec) || status.State.Running == nil) {
			return "", "" // the others wait for it
		}
	}
	if !slices.ContainsFunc(pod.Status.ContainerStatuses, isAtWork) {
		return "a pod stays " + string(pod.Status.Phase) + " with nothing running", ""
	}
	for _, status := range pod.Status.ContainerStatuses {
		if !isAtWork(status) && !mayStayDown(pod, status) {
			return "a container that should run does not", status.Name
		}
	}
	return "", ""
}
