package invariant

import (
	"cmp"
	"fmt"
	"slices"

	core "k8s.io/api/core/v1"
)

// The promises between a kubelet and its CSI and DRA drivers. Each text says which of the two has broken one.

var nouns = map[string]string{stage: "a staged volume", publish: "a published volume", prepare: "a prepared claim"}

func volumeOrder(r *replay, _ Pod) *Breach {
	for _, c := range r.driverCalls {
		switch {
		case c.method == publish && !c.isRelease && c.stagingPath != "":
			last := r.lastCall(c.staged(), c.asked, func(c *driverCall) bool { return c.succeeded() })
			if last == nil || last.isRelease && !last.isDisowned || !last.isRelease && last.answered > c.asked {
				return r.driverBreach("the kubelet publishes a volume that is not staged", "", c, last)
			}
		case c.method == stage && c.isRelease:
			for _, held := range r.heldAt(c.asked) {
				if held.method == publish && held.staged() == c.holding && !held.isDisowned {
					return r.driverBreach("the kubelet unstages a volume that is still published", "", c, held)
				}
			}
		}
	}
	return nil
}

func inUse(r *replay, pod Pod) *Breach {
	for _, c := range r.driverCalls {
		if !c.isRelease || !c.isFor(pod) {
			continue
		}
		for _, user := range r.instancesOf(pod) {
			// A pod that is deleted by force has given up its resources.
			if !user.runsAt(c.asked) || r.outlives(user, pod) || !r.uses(user, c) {
				continue
			}
			how := "the kubelet unpublishes a volume that a running container has mounted"
			if c.method == prepare {
				how = "the kubelet unprepares a claim whose device a running container has"
			}
			return r.breach(how, pod, user.name, user.started, c.asked)
		}
	}
	return nil
}

// uses reports whether a container has what a call would release. A driver may give some CDI devices to every claim.
func (r *replay) uses(user *instance, release *driverCall) bool {
	var own, others []string
	for _, held := range r.heldAt(release.asked) {
		if held.holding == release.holding {
			own = held.devices
		} else {
			others = append(others, held.devices...)
		}
	}
	isOwn := func(device string) bool { return slices.Contains(own, device) && !slices.Contains(others, device) }
	return slices.Contains(user.mounts, release.path) || slices.ContainsFunc(user.devices, isOwn)
}

// sameAnswer lets a driver fail for a while, as when it has just started. Only its latest answer counts.
func sameAnswer(r *replay, _ Pod) *Breach {
	for _, c := range r.driverCalls {
		before := r.lastCall(c.holding, c.asked, func(earlier *driverCall) bool {
			return earlier.succeeded() || earlier.isRelease != c.isRelease && earlier.reachedDriver()
		})
		isRepeat := before != nil && before.isRelease == c.isRelease
		if isRepeat && c.succeeded() && !slices.Equal(c.devices, before.devices) {
			b := r.driverBreach("the driver gives other devices for a claim that it has prepared", c.driver, c, before)
			b.isFinal = true
			return b
		}
		if !c.isRefused() || !r.isLatest(c) {
			continue
		}
		method := r.Events[c.asked].Method
		if isRepeat {
			return r.driverBreach(fmt.Sprintf("the driver refuses a repeat of %s with %s", method, c.failure),
				c.driver, c, before)
		}
		staged := r.lastCall(c.staged(), c.asked, (*driverCall).reachedDriver)
		isStaged := staged != nil && staged.succeeded() && !staged.isRelease
		if method == publish && isStaged && (c.failure == "FailedPrecondition" || c.failure == "NotFound") {
			return r.driverBreach("the driver refuses to publish a volume that it has staged, with "+c.failure,
				c.driver, c, staged)
		}
	}
	return nil
}

// released looks at staged volumes last, since none can be unstaged while it is published.
func released(r *replay, pod Pod) *Breach {
	if r.mayRun(pod) {
		return nil
	}
	all := r.heldAt(never)
	slices.SortStableFunc(all, func(a, b *driverCall) int { return falseFirst(a.method == stage, b.method == stage) })
	for _, held := range all {
		if held.isDisowned || !r.isLeftBy(pod, held) {
			continue
		}
		b := r.eventualBreach("the kubelet never releases "+nouns[held.method], pod, "", held.asked)
		if last := r.lastCall(held.holding, never, (*driverCall).reachedDriver); last.isRelease && last.isRefused() {
			how := fmt.Sprintf("the driver refuses to release %s, with %s", nouns[held.method], last.failure)
			b = r.eventualBreach(how, pod, "", held.asked, last.asked, last.answered)
			b.Driver, b.Blocked = held.driver, r.outage(pod)
		}
		return b
	}
	return nil
}

// mayRun is false of a deleted pod whose containers have ended. It stays in the API server until all is released.
func (r *replay) mayRun(pod Pod) bool {
	isDeleted := pod.Gone || pod.Latest().DeletionTimestamp != nil
	return !isDeleted || slices.ContainsFunc(r.instancesOf(pod), (*instance).isRunning)
}

// isLeftBy reports whether a holding was for a deleted pod, and is for no other.
func (r *replay) isLeftBy(gone Pod, held *driverCall) bool {
	mayUse := held.isFor
	if held.method == stage { // the calls do not say for which pod, until it is published
		mayUse = func(pod Pod) bool { return slices.ContainsFunc(pod.Latest().Spec.Volumes, hasClaim) }
	}
	return mayUse(gone) && !slices.ContainsFunc(r.Pods, func(pod Pod) bool { return r.mayRun(pod) && mayUse(pod) })
}

func hasClaim(v core.Volume) bool { return v.PersistentVolumeClaim != nil || v.Ephemeral != nil }

// driverBreach is about a call, and the earlier one that shows it to be wrong, if there is one.
// driver is "" if the kubelet is to blame.
func (r *replay) driverBreach(how, driver string, c, earlier *driverCall) *Breach {
	events := []int{c.asked, c.answered}
	if earlier != nil {
		events = append(events, earlier.asked, earlier.answered)
	}
	b := &Breach{How: how, Driver: driver, Events: r.eventsAt(events)}
	if i := slices.IndexFunc(r.Pods, c.isFor); i >= 0 {
		b.Pod = r.Pods[i].Latest().Name
	}
	return b
}

// driverTrouble describes a driver that keeps the kubelet from its work on a pod: one that is not running, or
// that refuses its calls.
func (r *replay) driverTrouble(pod Pod) string {
	needsDriver := len(pod.Latest().Spec.ResourceClaims) > 0 ||
		slices.ContainsFunc(pod.Latest().Spec.Volumes, func(v core.Volume) bool { return v.CSI != nil || hasClaim(v) })
	if !needsDriver {
		return ""
	}
	if down := cmp.Or(r.DriversDown...); down != "" {
		return "the driver " + down + " is not running"
	}
	for _, c := range slices.Backward(r.driverCalls) {
		// These two come from the end of the driver or of the kubelet, which must then try again.
		fails := c.failure != "" && c.failure != "Unavailable" && c.failure != "Canceled"
		if fails && (c.method == stage || c.isFor(pod)) && r.isLatest(c) {
			answer := r.Events[c.answered]
			return fmt.Sprintf("the driver %s fails %s: %.300s", c.driver, answer.Method, cmp.Or(answer.Text, c.failure))
		}
	}
	return ""
}
