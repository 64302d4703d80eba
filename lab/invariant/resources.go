package invariant

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	core "k8s.io/api/core/v1"
	"k8s.io/utils/cpuset"
)

func exclusive(r *replay) *Breach {
	holders := map[string][]*instance{}
	for _, c := range r.instances {
		index := slices.IndexFunc(r.Pods, func(pod Pod) bool { return pod.UID == c.podUID })
		if index < 0 {
			continue
		}
		pod := r.Pods[index]
		for _, held := range heldBy(pod.Latest(), c) {
			for _, other := range holders[held] {
				if other.runsAt(c.started) {
					what, _, _ := strings.Cut(held, " ")
					return r.breach("two containers have the same "+what, pod, c.name, other.started, c.started)
				}
			}
			holders[held] = append(holders[held], c)
		}
	}
	return nil
}

// heldBy returns what a container was started with, and should have to itself. DRA's devices may be shared.
func heldBy(pod *core.Pod, c *instance) (held []string) {
	spec, _ := specOf(pod, c.name)
	for _, device := range c.devices {
		resource, _, _ := strings.Cut(device, "=")
		if _, isOfPlugin := spec.Resources.Limits[core.ResourceName(resource)]; isOfPlugin {
			held = append(held, "device "+device)
		}
	}
	// The static policy gives a container of a Guaranteed pod as many CPUs as it asks for, if that is a whole number.
	cpus, err := cpuset.Parse(c.cpus)
	asked := spec.Resources.Limits.Cpu().MilliValue()
	if err == nil && pod.Status.QOSClass == core.PodQOSGuaranteed && int64(cpus.Size())*1000 == asked {
		for _, cpu := range cpus.List() {
			held = append(held, "CPU "+strconv.Itoa(cpu))
		}
	}
	return held
}

// noLeak allows a stopped sandbox and dead containers, which the garbage collector takes once a minute.
func noLeak(r *replay) *Breach {
	for _, pod := range r.Pods {
		if !pod.Gone {
			continue
		}
		for _, c := range r.instancesOf(pod) {
			if c.isRunning() {
				return r.breach("a deleted pod's container goes on running", pod, c.name, c.started)
			}
		}
		if slices.Contains(slices.Collect(maps.Values(r.sandboxes)), pod.UID) {
			return r.breach("a deleted pod's sandbox stays up", pod, "")
		}
		if len(pod.Kept) > 0 {
			return r.breach("a deleted pod keeps its "+strings.Join(pod.Kept, " and "), pod, "")
		}
	}
	return nil
}
