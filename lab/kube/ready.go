package kube

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"crib/lab/kube/programs"
)

const (
	pollInterval = 40 * time.Millisecond
	probeTimeout = 5 * time.Second
)

// await polls done. It fails if one of the watched components dies, or with blame's log if patience runs out.
func (c *cluster) await(ctx context.Context, caller Caller, watched []string, blame, goal string, done func(context.Context) bool) error {
	for deadline := time.Now().Add(caller.Patience); ; time.Sleep(pollInterval) {
		for _, name := range watched {
			if running := c.component(name); running != nil && running.inspect().Deaths > 0 {
				status := running.inspect()
				return fmt.Errorf("%s died (%s). The end of its log:\n%s", name, status.LastExit, status.LogTail)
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
		case time.Now().After(deadline):
			return fmt.Errorf("waited %v until %s. The end of %s's log:\n%s", caller.Patience, goal, blame, c.component(blame).tail())
		}
	}
}

// health returns the check that a component has started.
func (c *cluster) health(component string) func(context.Context) bool {
	switch component {
	case programs.Etcd:
		return func(ctx context.Context) bool {
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", strings.TrimPrefix(etcdClients, "https://"))
			return err == nil && conn.Close() == nil
		}
	case programs.APIServer:
		return func(ctx context.Context) bool { return c.admin.exists(ctx, "/readyz") }
	case programs.Kubelet:
		return healthz(kubeletHealthPort)
	case programs.Proxy:
		return healthz(proxyHealthPort)
	}
	// The others open no port. A bad flag ends them well within this time.
	began := time.Now()
	return func(context.Context) bool { return time.Since(began) > time.Second }
}

func healthz(port int) func(context.Context) bool {
	local := adminClient{http: http.DefaultClient, server: fmt.Sprint("http://127.0.0.1:", port)}
	return func(ctx context.Context) bool { return local.exists(ctx, "/healthz") }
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

// nodeReadySince does not believe a Ready that etcd has kept from the last run.
func (c *cluster) nodeReadySince(start time.Time) func(context.Context) bool {
	return func(ctx context.Context) bool {
		node, ready := c.readyNode(ctx)
		return ready && !readyCondition(node).LastHeartbeatTime.Time.Before(start.Truncate(time.Second))
	}
}

// podsCanRun waits for what the controller manager does for a new cluster.
func (c *cluster) podsCanRun(ctx context.Context) bool {
	node, ready := c.readyNode(ctx)
	return ready && !slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		return taint.Key == corev1.TaintNodeNotReady || taint.Key == corev1.TaintNodeUnreachable
	}) &&
		c.admin.exists(ctx, "/api/v1/namespaces/default/serviceaccounts/default") &&
		c.admin.exists(ctx, "/api/v1/namespaces/default/configmaps/kube-root-ca.crt")
}
