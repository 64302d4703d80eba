package invariant

import (
	"slices"

	core "k8s.io/api/core/v1"
)

// restartPolicy leaves out init containers, which may always run again.
func restartPolicy(r *replay) *Breach {
	for _, pod := range r.Pods {
		previous, instances := map[string]*instance{}, r.instancesOf(pod)
		for i, c := range instances {
			last := previous[c.name]
			previous[c.name] = c
			spec, isInit := specOf(pod.Latest(), c.name)
			if last == nil || isInit || isAllRestarted(pod.Latest(), instances[:i], c.started) {
				continue
			}
			// An exit that was asked for is no success, and a power cut may lose one that the kubelet has not read.
			succeeded := last.exitCode == 0 && last.stopAsked == never && !last.byShutdown && last.reported < c.started
			events := []int{last.started, last.ended, c.started}
			switch policy := policyAfter(pod.Latest(), spec, last.exitCode); {
			case policy == core.RestartPolicyNever:
				return r.breach("a container that must never restart runs again", pod, c.name, events...)
			case policy == core.RestartPolicyOnFailure && succeeded:
				return r.breach("a container that has succeeded runs again", pod, c.name, events...)
			}
		}
	}
	return nil
}

// isAllRestarted reports whether, before that event, a container's exit has called for a restart of the whole pod.
func isAllRestarted(pod *core.Pod, instances []*instance, event int) bool {
	return slices.ContainsFunc(instances, func(c *instance) bool {
		spec, _ := specOf(pod, c.name)
		return c.ended < event && actionAfter(spec, c.exitCode) == core.ContainerRestartRuleActionRestartAllContainers
	})
}

// policyAfter returns the policy for one exit of a container: by its rules, else its own, else the pod's.
func policyAfter(pod *core.Pod, spec core.Container, exitCode int) core.RestartPolicy {
	switch {
	case actionAfter(spec, exitCode) != "":
		return core.RestartPolicyAlways
	case spec.RestartPolicy != nil:
		return core.RestartPolicy(*spec.RestartPolicy)
	default:
		return pod.Spec.RestartPolicy
	}
}

// actionAfter returns the action of the container's first rule that matches, or "".
func actionAfter(spec core.Container, exitCode int) core.ContainerRestartRuleAction {
	for _, rule := range spec.RestartPolicyRules {
		if rule.ExitCodes == nil {
			continue
		}
		wantListed := rule.ExitCodes.Operator == core.ContainerRestartRuleOnExitCodesOpIn
		if slices.Contains(rule.ExitCodes.Values, int32(exitCode)) == wantListed {
			return rule.Action
		}
	}
	return ""
}

// mayStayDown reports whether a container has ended in a way after which it is not started again.
func mayStayDown(pod *core.Pod, status core.ContainerStatus) bool {
	end := status.State.Terminated
	if end == nil {
		return false
	}
	spec, _ := specOf(pod, status.Name)
	policy := policyAfter(pod, spec, int(end.ExitCode))
	return policy == core.RestartPolicyNever || policy == core.RestartPolicyOnFailure && end.ExitCode == 0
}
