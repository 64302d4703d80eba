package kube

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	pollInterval = 40 * time.Millisecond
	probeTimeout = 5 * time.Second
)

// A check reports whether the cluster has reached some goal.
type check func(context.Context) bool

// waitFor polls done until it is true. It fails as soon as a watched component dies.
// On a timeout, the error shows the log of the component that is responsible for the goal.
func (c *cluster) waitFor(
	ctx context.Context, caller Caller, watched []string, responsible, goal string, done check,
) error {
	deadline := time.Now().Add(caller.Timeout)
	for {
		for _, name := range watched {
			if running := c.component(name); running != nil && running.inspect().Exits > 0 {
				status := running.inspect()
				return fmt.Errorf("%s died (%s). The end of its log:\n%s\n%s",
					name, status.LastExit, status.LogTail, c.fix(status))
			}
		}
		probe, cancel := context.WithTimeout(ctx, probeTimeout)
		reached := done(probe)
		cancel()
		switch {
		case reached:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case time.Now().After(deadline) && c.component(responsible) == nil: // it is in another sandbox
			return fmt.Errorf("waited %v until %s", caller.Timeout, goal)
		case time.Now().After(deadline):
			return fmt.Errorf("waited %v until %s. The end of %s's log:\n%s",
				caller.Timeout, goal, responsible, c.component(responsible).tail())
		}
		time.Sleep(pollInterval)
	}
}

// healthCheck returns the check that a component has started.
func (c *cluster) healthCheck(component string) check {
	return func(ctx context.Context) bool { return c.answers(ctx, component) }
}

// readyNode returns the node, and whether it is Ready.
func (c *cluster) readyNode(ctx context.Context) (corev1.Node, bool) {
	node, err := get[corev1.Node](ctx, c.admin, "/api/v1/nodes/"+c.nodeName)
	return node, err == nil && readyCondition(node).Status == corev1.ConditionTrue
}

func readyCondition(node corev1.Node) corev1.NodeCondition {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition
		}
	}
	return corev1.NodeCondition{}
}

// nodeReadySince checks for a Ready condition reported since start. etcd may still hold one from the last run.
func (c *cluster) nodeReadySince(start time.Time) check {
	return func(ctx context.Context) bool {
		node, ready := c.readyNode(ctx)
		return ready && !readyCondition(node).LastHeartbeatTime.Time.Before(start.Truncate(time.Second))
	}
}

// podsCanRun reports whether the controller manager has done what the first pod needs: removed
// the node's taints, and created the default service account and the ConfigMap with the cluster's CA.
func (c *cluster) podsCanRun(ctx context.Context) bool {
	node, ready := c.readyNode(ctx)
	tainted := slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return taint.Key == corev1.TaintNodeNotReady || taint.Key == corev1.TaintNodeUnreachable
	})
	return ready && !tainted &&
		c.admin.ok(ctx, "/api/v1/namespaces/default/serviceaccounts/default") &&
		c.admin.ok(ctx, "/api/v1/namespaces/default/configmaps/kube-root-ca.crt")
}
