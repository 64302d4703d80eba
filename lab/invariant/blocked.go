package invariant

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"crib/lab/fault"
	"crib/lab/programs"
	"crib/lab/trace"
)

// hindrance says what still keeps the kubelet from its work on a pod, if anything does.
func (r *replay) hindrance(pod Pod) string { return cmp.Or(r.outage(pod), r.driverTrouble(pod)) }

// outage is a hindrance that excuses a driver too.
func (r *replay) outage(pod Pod) string {
	down := r.down
	return cmp.Or(
		down[theNode], down[theKubelet], down[theRuntime], r.cutOff(), down[programs.APIServer], down[programs.Etcd],
		r.faultInForce(pod), r.stoppedPlugin(pod), r.slowPull(),
	)
}

func (r *replay) faultInForce(pod Pod) string {
	for _, rule := range r.Faults {
		spoils := rule.Error != "" || rule.Hold || rule.NotReady != "" || rule.Edit != "" || rule.Drop || rule.Do != ""
		if (rule.Waiting > 0 || spoils && !rule.Spent()) && r.hasHit(rule, pod) {
			return fmt.Sprintf("fault %d is still in force: %s", rule.ID, rule.Rule)
		}
	}
	return ""
}

// slowPull describes an image pull that is still going on. Any pod's counts, since the kubelet pulls one image at a
// time.
func (r *replay) slowPull() string {
	if pull := openCall(r.pulls); pull != nil {
		return "the kubelet still waits for the image " + r.Events[pull.asked].Image
	}
	return ""
}

// editedStatus describes a fault that has edited what the runtime told the kubelet about a pod. The invariants see the
// true state, so the kubelet cannot be blamed for disagreeing with it.
func (r *replay) editedStatus(pod Pod) string {
	states := []string{"ContainerStatus", "PodSandboxStatus", "ListContainers", "ListPodSandbox"}
	for _, rule := range r.Faults {
		if rule.Edit != "" && slices.Contains(states, rule.Method) && r.hasHit(rule, pod) {
			return fmt.Sprintf("fault %d has changed what the runtime told the kubelet: %s", rule.ID, rule.Rule)
		}
	}
	return ""
}

// hasHit reports whether a rule has hit a call of the kubelet's about this pod, or about no pod in particular.
func (r *replay) hasHit(rule fault.State, pod Pod) bool {
	return r.has(trace.Fault, func(e trace.Event) bool {
		return e.Rule == rule.ID && e.Caller == trace.Kubelet && (e.PodName == "" || pod.isAbout(e))
	})
}

// stoppedPlugin describes a plugin that is still stopped, if the pod has a DRA claim. The kubelet can neither start
// nor clean up such a pod without the plugin.
func (r *replay) stoppedPlugin(pod Pod) string {
	if len(pod.Latest().Spec.ResourceClaims) == 0 {
		return ""
	}
	return r.notUndone("stop-plugin", "stopped", "start-plugin", "started")
}

// notUndone returns the text of a node event with that action which no later undo event has reversed. It pairs the two
// by their texts, which are the same but for the last word: word in one, and undoWord in the other.
func (r *replay) notUndone(action, word, undo, undoWord string) string {
	var texts []string
	for _, e := range r.each(r.byKind[trace.Node]) {
		switch e.Action {
		case action:
			texts = append(texts, e.Text)
		case undo:
			texts = slices.DeleteFunc(texts, func(text string) bool { return text == strings.TrimSuffix(e.Text, undoWord)+word })
		}
	}
	return cmp.Or(texts...)
}

// changedNode says why a pod that has run may no longer fit. Each new kubelet admits its pods again, on purpose.
func (r *replay) changedNode(pod Pod) string {
	reason := pod.Latest().Status.Reason
	if reason == "NodeAffinity" {
		return "the node's labels may have changed"
	}
	if reason == "UnexpectedAdmissionError" {
		return cmp.Or(r.notUndone("device-unhealthy", "unhealthy", "device-healthy", "healthy"), r.faultInForce(pod))
	}
	// Ignore devices, whose names have a slash: their allocatable count drops at each restart of the kubelet.
	resource, isShort := strings.CutPrefix(reason, "OutOf")
	isChange := func(c trace.Change) bool { return c.Field == "allocatable."+resource && c.From != "" }
	hasChange := func(e trace.Event) bool { return slices.ContainsFunc(e.Changes, isChange) }
	if isShort && !strings.Contains(resource, "/") && r.has(trace.Object, hasChange) {
		return "the node's allocatable " + resource + " has changed"
	}
	return ""
}

// startError describes an error that keeps a pod from starting, if the pod's own spec may be to blame. It returns ""
// if the container has run with this image before, or if a fault has hit the pod, which is then the likelier cause.
func (r *replay) startError(pod Pod) string {
	if r.has(trace.Fault, func(e trace.Event) bool { return pod.isAbout(e) || e.Plugin != "" }) {
		return ""
	}
	instances := r.instancesOf(pod)
	for _, status := range statusesOf(pod.Latest()) {
		spec, _ := specOf(pod.Latest(), status.Name)
		hasRun := slices.ContainsFunc(instances, func(c *instance) bool {
			return c.name == spec.Name && c.image == spec.Image
		})
		if waiting := status.State.Waiting; waiting != nil && strings.HasSuffix(waiting.Reason, "Error") && !hasRun {
			return fmt.Sprintf("%s may be unable to start anywhere: %s", status.Name, waiting.Message)
		}
	}
	if complaint := r.lastSetupError(pod); complaint != "" && len(instances) == 0 && !r.hasReadySandbox(pod) {
		return "the pod may be unable to start anywhere: " + complaint
	}
	return ""
}

// lastSetupError returns the kubelet's latest error in setting a pod up, as in a mount, since it last started a
// container of it.
func (r *replay) lastSetupError(pod Pod) (complaint string) {
	since, instances := pod.Versions[0].Seen.Add(-time.Second), r.instancesOf(pod)
	if len(instances) > 0 {
		since = r.timeOf(instances[len(instances)-1].started)
	}
	if !r.FromAPI && len(instances) == 0 {
		for _, why := range r.mountErrors {
			if strings.Contains(why, pod.UID) {
				complaint = why
			}
		}
	}
	reasons := []string{
		"FailedMount", "FailedAttachVolume", "FailedMapVolume", "FailedPrepareDynamicResources", "FailedCreatePodSandBox",
	}
	for _, e := range r.about(pod) {
		switch {
		case e.Time.Before(since) || e.Kind == trace.Notice && isTimeout(e.Text):
		case e.Kind == trace.Notice && slices.Contains(reasons, e.Action):
			complaint = e.Text
		case e.Kind == trace.Reply && e.Method == "RunPodSandbox" && e.IsFailure():
			complaint = e.Text
		case e.Kind == trace.Reply && e.Method == "RunPodSandbox":
			complaint = ""
		}
	}
	return complaint
}

func mountErrorsIn(kubeletLog string) (all []string) {
	for line := range strings.Lines(kubeletLog) {
		if _, why, isOfMount := strings.Cut(line, "Error: MountVolume."); isOfMount {
			all = append(all, "MountVolume."+strings.TrimSpace(why))
		}
	}
	return all
}

// isTimeout recognises the Event that follows any failed mount after two minutes. That one gives no cause.
func isTimeout(text string) bool { return strings.HasPrefix(text, "Unable to attach or mount volumes") }
