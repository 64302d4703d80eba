package invariant

import (
	"cmp"
	"slices"
	"time"

	core "k8s.io/api/core/v1"

	"crib/lab/trace"
)

// The exit codes of a Go program that has panicked, of klog.Fatal, and of a process that got SIGKILL.
const exitPanic, exitFatal, exitKilled = 2, 255, 137

// noPanic allows exit code 1, with which a kubelet gives up on purpose, as when it finds no runtime.
func noPanic(r *replay) *Breach {
	for _, e := range r.Events {
		if e.Action == trace.KubeletEnded && e.Failed && (*e.ExitCode == exitPanic || *e.ExitCode == exitFatal) {
			return &Breach{How: cmp.Or(r.Panic, e.Text), Events: []trace.Event{e}}
		}
	}
	return nil
}

func initOrder(r *replay) *Breach {
	for _, pod := range r.Pods {
		instances := r.instancesOf(pod)
		for i, c := range instances {
			skipped := firstNotDone(pod.Latest(), c, instances[:i])
			if skipped == "" {
				continue
			}
			var starts []int
			for _, earlier := range instances[:i+1] {
				starts = append(starts, earlier.started)
			}
			return r.breach("an init container is skipped", pod, skipped, starts...)
		}
	}
	return nil
}

// firstNotDone names an init container that c has not waited for. Of a sidecar it only asks that it has started.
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

func oneInstance(r *replay) *Breach {
	for _, pod := range r.Pods {
		instances := r.instancesOf(pod)
		for i, c := range instances {
			for _, earlier := range instances[:i] {
				if earlier.name == c.name && earlier.runsAt(c.started) {
					return r.breach("a container starts while it is running", pod, c.name, earlier.started, c.started)
				}
			}
		}
	}
	return nil
}

func grace(r *replay) *Breach {
	for _, pod := range r.Pods {
		for _, c := range r.instancesOf(pod) {
			if breach := r.checkStop(pod, c); breach != nil {
				return breach
			}
		}
	}
	return nil
}

// checkStop looks at a container that the kubelet has stopped because its pod was deleted.
func (r *replay) checkStop(pod Pod, c *instance) *Breach {
	if c.stopAsked == never || c.ended == never || c.byShutdown || r.Events[c.stopAsked].Caller != trace.Kubelet {
		return nil
	}
	asked, ended := r.Events[c.stopAsked].Time, r.Events[c.ended].Time
	began, deadline := deletionAt(pod, ended)
	if !deadline.After(began) || asked.Before(began.Add(-time.Second)) {
		return nil
	}
	if c.exitCode == exitKilled && ended.Before(deadline.Add(-time.Second)) { // the API's times are in whole seconds
		return r.breach("a container is killed before its grace period is over", pod, c.name, c.stopAsked, c.ended)
	}
	spec, _ := specOf(pod.Latest(), c.name)
	if spec.Lifecycle == nil || spec.Lifecycle.PreStop == nil || spec.Lifecycle.PreStop.Exec == nil {
		return nil
	}
	// The promise is to try the hook. A try while the CRI server is down is not in the trace.
	wasTried := slices.ContainsFunc(r.Events[c.started:c.stopAsked], func(e trace.Event) bool {
		isHook := e.Kind == trace.Call && e.Method == "ExecSync" && e.Container == c.id && !e.Probe
		return (isHook || e.Action == trace.ServerStarted) && !e.Time.Before(began)
	})
	if !wasTried {
		return r.breach("a container is stopped without its preStop hook", pod, c.name, c.started, c.stopAsked)
	}
	return nil
}

// deletionAt returns the grace period that was in force at some time. It is empty if the pod was not being
// deleted, or by force.
func deletionAt(pod Pod, at time.Time) (began, deadline time.Time) {
	for _, v := range pod.Versions {
		if v.DeletionTimestamp != nil && v.DeletionGracePeriodSeconds != nil && v.Seen.Before(at) {
			deadline = v.DeletionTimestamp.Time
			began = deadline.Add(-time.Duration(*v.DeletionGracePeriodSeconds) * time.Second)
		}
	}
	return began, deadline
}
