package invariant

import (
	"encoding/json"
	"slices"
	"time"

	core "k8s.io/api/core/v1"

	"crib/lab/trace"
)

// Probes is the name of that invariant.
const Probes = "probes"

// pass is the first success of an exec probe with some command.
type pass struct {
	command []string
	at      time.Time
}

func probes(r *replay, pod Pod) *Breach {
	for _, v := range pod.Versions {
		// The trace and the pods arrive apart. A later event shows that no probe before this version is still on its way.
		if len(r.Events) == 0 || !r.Events[len(r.Events)-1].Time.After(v.Seen) {
			break
		}
		for _, status := range statusesOf(v.Pod) {
			c, how := r.byID[idOf(status)], ""
			switch {
			case c == nil || status.State.Running == nil:
			case status.Started != nil && *status.Started && c.hasYetToPass(startupProbe, pod, v.Seen):
				how = "a container counts as started before its startup probe has passed"
			case status.Ready && c.hasYetToPass(readinessProbe, pod, v.Seen):
				how = "a container is ready before its readiness probe has passed"
			}
			if how != "" {
				return r.breach(how, pod, c.name, append(r.changesOf(pod, c.name+".ready"), c.started)...)
			}
		}
	}
	return nil
}

func startupProbe(spec core.Container) *core.Probe   { return spec.StartupProbe }
func readinessProbe(spec core.Container) *core.Probe { return spec.ReadinessProbe }

// hasYetToPass reports whether the container has that exec probe, and it had never passed at some time.
func (c *instance) hasYetToPass(probeOf func(core.Container) *core.Probe, pod Pod, at time.Time) bool {
	lacksIt := func(v *core.Pod) bool {
		spec, _ := specOf(v, c.name)
		return commandOf(probeOf(spec)) == nil
	}
	if pod.ever(lacksIt) {
		return false
	}
	spec, _ := specOf(pod.Latest(), c.name)
	// A call does not say which probe it is. Its command differs from the spec's if that has a variable or a secret,
	// so it counts for this probe unless it is plainly another's.
	mayBeThis := func(p pass) bool {
		is := func(probe *core.Probe) bool { return slices.Equal(commandOf(probe), p.command) }
		all := []*core.Probe{spec.StartupProbe, spec.ReadinessProbe, spec.LivenessProbe}
		return len(p.command) == 0 || is(probeOf(spec)) || !slices.ContainsFunc(all, is)
	}
	return !slices.ContainsFunc(c.passes, func(p pass) bool { return !p.at.After(at) && mayBeThis(p) })
}

func commandOf(probe *core.Probe) []string {
	if probe == nil || probe.Exec == nil {
		return nil
	}
	return probe.Exec.Command
}

// addProbeReply takes the reply to an exec probe of that container.
func (r *replay) addProbeReply(c *instance, e trace.Event) {
	var request call
	_ = json.Unmarshal(r.openProbes[e.Call], &request) // there is none if it was too large for the trace
	delete(r.openProbes, e.Call)
	switch {
	case e.IsFailure():
		c.probeFailed = e.Time
	case !slices.ContainsFunc(c.passes, func(p pass) bool { return slices.Equal(p.command, request.Cmd) }):
		c.passes = append(c.passes, pass{request.Cmd, e.Time})
	}
}
