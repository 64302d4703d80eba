package invariant

import (
	"cmp"
	"slices"

	core "k8s.io/api/core/v1"

	"crib/internal/lazy"
)

// endedOnPurpose are the reasons for which a kubelet may end a pod that it has started.
var endedOnPurpose = []string{"Evicted", "Preempting", "DeadlineExceeded", "Terminated", "NodeShutdown"}

// retriedReasons are the waiting reasons that are not the kubelet's fault, and after which it will try again.
var retriedReasons = []string{
	"CrashLoopBackOff", "RunContainerError", "PostStartHookError",
	"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "RegistryUnavailable",
}

// unmetNeed matches the kubelet's words for a pod that asks for what is not there, or not allowed.
var unmetNeed = lazy.Regexp(`(configmap|secret) "[^"]*" not found|couldn't find key|references non-existent|` +
	`hostPath type check failed|runAsNonRoot|non-root policy`)

func converges(r *replay, pod Pod) *Breach {
	if pod.Gone || r.isInPostStart(pod) {
		return nil
	}
	now, instances := pod.Latest(), r.instancesOf(pod)
	if how, container := statusMismatch(now, instances); how != "" {
		return r.eventualBreach(how, pod, container)
	}
	switch {
	case now.DeletionTimestamp != nil && len(now.Finalizers) == 0:
		return r.eventualBreach("a deleted pod stays", pod, "")
	case now.DeletionTimestamp != nil && slices.ContainsFunc(instances, (*instance).isRunning):
		return r.eventualBreach("a deleted pod is not stopped", pod, "")
	case isRejected(now) && len(instances) > 0:
		b := r.breach("a pod that has run is rejected with "+now.Status.Reason, pod, "")
		b.Blocked = r.changedNode(pod)
		return b
	case isFinished(now) || now.DeletionTimestamp != nil:
		return nil
	}
	if i := slices.IndexFunc(instances, func(c *instance) bool { return hasOldImage(now, c) }); i >= 0 {
		return r.eventualBreach("a container runs on with its old image", pod, instances[i].name, instances[i].started)
	}
	how, container := r.stuckContainer(pod)
	if how == "" || unmetNeed().MatchString(r.lastSetupError(pod)) {
		return nil
	}
	b := r.eventualBreach(how, pod, container)
	b.Blocked = cmp.Or(b.Blocked, r.startError(pod))
	return b
}

// statusMismatch says how a pod's status differs from the runtime's state, or returns "".
func statusMismatch(pod *core.Pod, instances []*instance) (how, container string) {
	running := map[string]string{}
	for _, c := range instances {
		if c.isRunning() {
			running[c.name] = c.id
		}
	}
	for _, status := range statusesOf(pod) {
		switch actual := running[status.Name]; {
		case actual != "" && isFinished(pod):
			return "a container of a finished pod is running", status.Name
		case actual != "" && (status.State.Running == nil || idOf(status) != actual):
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

// hasOldImage leaves out an init container, which is not replaced while it runs.
func hasOldImage(pod *core.Pod, c *instance) bool {
	spec, isInit := specOf(pod, c.name)
	return c.isRunning() && !isInit && spec.Image != "" && c.image != "" && c.image != spec.Image
}

// isRejected reports whether the kubelet has refused a pod at admission.
func isRejected(pod *core.Pod) bool {
	return isFinished(pod) && pod.Status.Reason != "" && !slices.Contains(endedOnPurpose, pod.Status.Reason)
}

// stuckContainer finds a container that the kubelet should have started, and has not.
func (r *replay) stuckContainer(pod Pod) (how, container string) {
	now, hasSandbox := pod.Latest(), r.hasReadySandbox(pod)
	isRunning := func(status core.ContainerStatus) bool { return status.State.Running != nil }
	isAtWork := func(status core.ContainerStatus) bool {
		return isRunning(status) || hasSandbox && r.awaitsRetry(now, status)
	}
	appRuns := slices.ContainsFunc(now.Status.ContainerStatuses, isRunning)
	for _, status := range now.Status.InitContainerStatuses {
		spec, _ := specOf(now, status.Name)
		if isSidecar(spec) && !isAtWork(status) && now.Status.Phase == core.PodRunning {
			return "a sidecar is not started again", status.Name
		}
		isProbed := spec.StartupProbe == nil || status.Started != nil && *status.Started
		if isAtWork(status) && !appRuns && (!isSidecar(spec) || !isRunning(status) || !isProbed) {
			return "", "" // the others wait for it
		}
	}
	if !slices.ContainsFunc(now.Status.ContainerStatuses, isAtWork) {
		return "a pod stays " + string(now.Status.Phase) + " with nothing running", ""
	}
	for _, status := range now.Status.ContainerStatuses {
		if !isAtWork(status) && !mayStayDown(now, status) {
			return "a container that should run does not", status.Name
		}
	}
	return "", ""
}

// awaitsRetry reports whether a container does not run for a reason of its own, and will be tried again.
func (r *replay) awaitsRetry(pod *core.Pod, status core.ContainerStatus) bool {
	if waiting := status.State.Waiting; waiting != nil {
		isUnmet := waiting.Reason == "CreateContainerConfigError" && unmetNeed().MatchString(waiting.Message)
		return isUnmet || slices.Contains(retriedReasons, waiting.Reason)
	}
	// The status says CrashLoopBackOff only from the pod's next sync, which may come as late as the next try.
	spec, isInit := specOf(pod, status.Name)
	end, c := status.State.Terminated, r.byID[idOf(status)]
	if end == nil || c == nil || mayStayDown(pod, status) || isInit && !isSidecar(spec) && end.ExitCode == 0 {
		return false
	}
	return slices.ContainsFunc(r.instances, func(earlier *instance) bool {
		return earlier.name == c.name && earlier.sandbox == c.sandbox && earlier.started < c.started
	}) && r.sandboxes[c.sandbox].isReady
}
