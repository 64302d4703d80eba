package invariant

import (
	"cmp"
	"slices"
	"strings"
	"time"

	core "k8s.io/api/core/v1"

	"crib/lab/trace"
)

// The exit codes of a Go program that has panicked, and of klog.Fatal.
const exitPanic, exitFatal = 2, 255

// noPanic allows exit code 1, with which a kubelet gives up on purpose, as when it finds no runtime.
func noPanic(r *replay, _ Pod) *Breach {
	for _, e := range r.each(r.byKind[trace.Process]) {
		if e.Action != trace.KubeletEnded || !e.Failed {
			continue
		}
		// Go also exits with 2 when SIGQUIT has asked it for its stacks.
		wasQuit := r.Panic == "" && strings.Contains(r.KubeletLog, "SIGQUIT: quit")
		if *e.ExitCode == exitPanic && !wasQuit || *e.ExitCode == exitFatal {
			return &Breach{How: cmp.Or(r.Panic, e.Text), Events: []trace.Event{e}}
		}
	}
	return nil
}

func initOrder(r *replay, pod Pod) *Breach {
	instances := r.instancesOf(pod)
	for i, c := range instances {
		if pod.ever(func(v *core.Pod) bool { return firstNotDone(v, c, instances[:i]) == "" }) {
			continue
		}
		var starts []int
		for _, earlier := range instances[:i+1] {
			starts = append(starts, earlier.started)
		}
		return r.breach("an init container is skipped", pod, firstNotDone(pod.Latest(), c, instances[:i]), starts...)
	}
	return nil
}

// firstNotDone names an init container that had not succeeded when c started. A sidecar need only have started.
func firstNotDone(pod *core.Pod, c *instance, earlier []*instance) string {
	if spec, _ := specOf(pod, c.name); spec.Name == "" {
		return ""
	}
	for _, init := range pod.Spec.InitContainers {
		if init.Name == c.name {
			break
		}
		isDone := slices.ContainsFunc(earlier, func(e *instance) bool {
			succeeded := e.ended < c.started && e.exitCode == 0
			return e.name == init.Name && e.sandbox == c.sandbox && (succeeded || isSidecar(init))
		})
		if !isDone {
			return init.Name
		}
	}
	return ""
}

func oneInstance(r *replay, pod Pod) *Breach {
	instances := r.instancesOf(pod)
	for i, c := range instances {
		for _, earlier := range instances[:i] {
			if earlier.name == c.name && earlier.runsAt(c.started) {
				return r.breach("a container starts while it is running", pod, c.name, earlier.started, c.started)
			}
		}
	}
	return nil
}

func monotonic(r *replay, pod Pod) *Breach {
	if !r.FromAPI || pod.isStatic() { // a static pod's mirror pod may be recreated, with a new status
		return nil
	}
	restarts := map[string]int32{}
	for i, v := range pod.Versions {
		if before := pod.Versions[max(i-1, 0)]; isFinished(before.Pod) && v.Status.Phase != before.Status.Phase {
			return r.breach("a finished pod changes its phase", pod, "", r.changesOf(pod, "phase")...)
		}
		for _, status := range statusesOf(v.Pod) {
			// The API lets a count be lost when the node restarts.
			if status.RestartCount < restarts[status.Name] && !r.hasBooted(pod.Versions[0].Seen, v.Seen) {
				return r.breach("a restart count falls", pod, status.Name, r.changesOf(pod, status.Name+".restartCount")...)
			}
			restarts[status.Name] = status.RestartCount
		}
	}
	return nil
}

func (r *replay) hasBooted(from, to time.Time) bool {
	return r.has(trace.Node, func(e trace.Event) bool {
		return e.Action == trace.Boot && e.Time.After(from) && e.Time.Before(to)
	})
}

// changesOf returns the events in which a field of the pod's status has changed.
func (r *replay) changesOf(pod Pod, field string) (indexes []int) {
	for i, e := range r.about(pod) {
		if slices.ContainsFunc(e.Changes, func(c trace.Change) bool { return c.Field == field }) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}
