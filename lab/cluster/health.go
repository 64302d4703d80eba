package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"crib/internal/lazy"
	"crib/lab/programs"
	"crib/lab/supervise"
)

// inspect tries each part of the cluster. They are tried at once, so that one that hangs takes no time from the rest.
func (c *cluster) inspect(ctx context.Context) Status {
	ctx, cancel := context.WithTimeout(ctx, supervise.ProbeTimeout)
	defer cancel()
	status := Status{Running: true}
	var probes sync.WaitGroup
	var borrowed []supervise.Status
	var services string
	var pods []string
	if c.controlPlane != nil {
		status.Server = c.controlPlane.server()
		probes.Go(func() { borrowed = c.controlPlane.inspectLender(ctx) })
	}
	if c.node != nil {
		status.Node, status.NodeReady = c.nodeName(), true
	}
	if c.controlPlane != nil && c.node != nil {
		status.Kubeconfig, status.LoadBalancers = c.folder.Kubeconfig(), c.addons.Ports()
		status.Problems = append(c.view.Problems(), c.addons.Problems()...)
	}
	if c.node != nil && !c.plan.Standalone {
		probes.Go(func() { status.NodeReady = c.node.IsReady(ctx) })
		probes.Go(func() { services, _ = c.node.ServicesProblem(ctx) })
		probes.Go(func() { pods = c.node.SingleIDProblems(ctx) })
	}
	own := c.group.Inspect(ctx)
	probes.Wait()
	status.Components, status.Problems = slices.Concat(borrowed, own), slices.Concat(status.Problems, pods)
	if services != "" {
		status.Problems = slices.Insert(status.Problems, 0, services)
	}
	// The Node object stays Ready for most of a minute after its kubelet has stopped reporting.
	status.NodeReady = status.NodeReady && !slices.ContainsFunc(own, func(s supervise.Status) bool {
		return s.Name == programs.Kubelet && s.Problem != ""
	})
	return status
}

// staleCheckpoint matches the kubelet's own advice, whose path exists only inside the sandbox.
var staleCheckpoint = lazy.Regexp(`delete the (CPU|memory) manager checkpoint`)

// fix says what the user can do about a component that has died, or does not answer.
func (c *cluster) fix(s supervise.Status) string {
	restart := c.commandLine("kube restart " + s.Name)
	if !c.started.Load() {
		restart = c.commandLine("kube up")
	}
	match := staleCheckpoint().FindStringSubmatch(s.LogTail)
	switch {
	case s.Problem == supervise.Stopped:
		return fmt.Sprintf("%q brings it back.", c.commandLine("kube start "+s.Name))
	case s.Problem == supervise.Rebooting:
		return fmt.Sprintf("It comes back with the node; %q brings that back now.", c.commandLine("node reboot"))
	case match != nil:
		checkpoint := c.folder.Path("kubelet", strings.ToLower(match[1])+"_manager_state")
		return fmt.Sprintf("The kubelet's checkpoint does not suit its settings. Delete %s, then run %q.",
			checkpoint, restart)
	case s.LastExit == notStarted:
		return fmt.Sprintf("Run %q and %q.", c.commandLine("kube down"), c.commandLine("kube up"))
	case s.Exits > 0 && s.Name == programs.Etcd:
		return fmt.Sprintf("If its data is from a later release of etcd, put that one in --bin-dir. If it is damaged, "+
			"%q deletes the cluster and keeps the images.", c.commandLine("kube reset"))
	case s.Exits > 0 && s.Name == programs.Kubelet && c.started.Load():
		return fmt.Sprintf("Correct its options with %q; --config-patch '' and a bare -- clear them.", restart)
	}
	return fmt.Sprintf("See %q, correct the cause, then run %q.", c.commandLine("kube logs "+s.Name), restart)
}
