// Package cluster combines a control plane and a node in a sandbox, and supervises them from
// a process of its own, the kube role. It may have either, or both:
//
//	a node alone            a scenario's lone kubelet, on static pods
//	both                    "crib kube up"
//	a node that is added    to a sandbox that has both (nodes.go and join.go)
//	a control plane alone   lends its API server to one sandbox after another, which have both (lend.go)
//
// Read cluster.go first, for the order of a start. Then read control_plane.go and lab/node for
// the two parts, and role.go for the calls that reach them.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"crib/internal/guard"
	"crib/internal/rpc"
	"crib/lab/clock"
	"crib/lab/cluster/addons"
	"crib/lab/cluster/services"
	"crib/lab/fastforward"
	"crib/lab/folder"
	"crib/lab/node"
	"crib/lab/nodes"
	"crib/lab/pki"
	"crib/lab/programs"
	"crib/lab/spec"
	"crib/lab/supervise"
	"crib/sandbox/api"
)

// sandbox is what a cluster shares with its control plane.
type sandbox struct {
	plan   Plan
	info   api.NodeInfo
	client *rpc.Client // of the sandbox's PID 1
	folder folder.Folder
	keys   pki.Store
	group  *supervise.Group
}

func (s *sandbox) nodeName() string { return nodes.Name(s.info.Config) }

func (s *sandbox) commandLine(subcommand string) string {
	return node.CommandLine(s.info.Layout, subcommand)
}

// publish keeps a port of the user's open until ctx ends.
func (s *sandbox) publish(ctx context.Context, p api.Publication) error {
	return api.Publish.Take(ctx, s.client, p)
}

// cluster lives as long as the kube role's process.
type cluster struct {
	*sandbox
	controlPlane *controlPlane  // nil for a lone kubelet, and for an added node
	node         *node.Node     // nil for a control plane that is lent
	view         *services.View // this and addons need both
	addons       *addons.Set

	lock     *os.File                            // the folder's; kept so that the garbage collector does not close it
	kubelet  atomic.Pointer[node.KubeletOptions] // the plan's, until a restart gives others
	started  atomic.Bool                         // up has succeeded
	nodesErr error                               // why some added nodes did not start with it
}

func newCluster(plan Plan, info api.NodeInfo, client *rpc.Client) *cluster {
	f := folder.Of(info.Layout)
	c := &cluster{sandbox: &sandbox{plan: plan, info: info, client: client, folder: f, keys: pki.Store(f)}}
	c.group = &supervise.Group{Folder: f, Clock: clock.Of(info.Layout), Fix: c.fix}
	c.kubelet.Store(&plan.Kubelet)
	if !plan.Standalone && plan.Joins == nil {
		c.controlPlane = &controlPlane{sandbox: c.sandbox, lender: plan.APIFrom}
	}
	if !plan.APIOnly {
		c.node = &node.Node{Info: info, Sandbox: client, Group: c.group, Spec: &c.plan.Spec}
	}
	return c
}

// A step of a start does something, or waits for a goal. Its ctx ends with the start.
type step struct {
	do   func(context.Context) error
	goal *supervise.Goal
}

func goal(text, component string, wait func(context.Context) error) *supervise.Goal {
	return &supervise.Goal{Text: text, Component: component, Wait: wait}
}

// up takes the steps in order, and reports each goal that is reached.
func (c *cluster) up(ctx context.Context, report func(Step)) (err error) {
	c.lock, err = c.folder.Lock()
	if err != nil {
		return err
	}
	if c.plan.Spec.Time == spec.Fast { // with the lock, so that no kubelet is running by the real clock
		if err := fastforward.SetTime(ctx, c.info.Layout, spec.Fast); err != nil {
			return err
		}
	}
	for _, s := range c.steps(report) {
		if s.goal == nil {
			err = s.do(ctx)
		} else if err = c.group.Await(ctx, *s.goal, c.plan.Caller.Timeout, programs.Components...); err == nil {
			report(Step{Text: s.goal.Text})
		}
		if err != nil {
			return err
		}
	}
	c.started.Store(true)
	return nil
}

func (c *cluster) steps(report func(Step)) []step {
	switch {
	case c.plan.Joins != nil:
		return c.stepsOfAdded(report)
	case c.controlPlane == nil:
		return []step{{do: c.startAlone}, {goal: goal("the kubelet answers", programs.Kubelet, c.awaitKubelet)}}
	case c.node == nil:
		return append([]step{{do: c.controlPlane.prepare}}, c.controlPlane.lend()...)
	}
	return c.stepsOfBoth(report)
}

func (c *cluster) startAlone(ctx context.Context) error {
	if err := c.keys.Issue(pki.Admin); err != nil {
		return err
	}
	kubelet, err := c.node.Kubelet(ctx, c.plan.Kubelet, c.plan.Caller)
	if err == nil {
		c.group.Start(kubelet)
	}
	return err
}

func (c *cluster) awaitKubelet(ctx context.Context) error {
	return c.group.Get(programs.Kubelet).Answers.Poll(ctx)
}

// stepsOfBoth ends once pods can run.
func (c *cluster) stepsOfBoth(report func(Step)) []step {
	plane, n := c.controlPlane, c.node
	var (
		kubelet      supervise.Command
		kubeletStart time.Time
		extras       <-chan error
		apiAnswers   = make(chan struct{})
		awaitNodes   func() error
	)
	nodeReady := func(ctx context.Context) error { return n.AwaitReady(ctx, kubeletStart) }
	return slices.Concat([]step{
		{do: plane.prepare},
		{do: c.prepareAddons},
		{do: func(ctx context.Context) (err error) { // bad options fail before anything has started
			n.ControlPlane = c.forNode(plane.api)
			kubelet, err = n.Kubelet(ctx, c.plan.Kubelet, c.plan.Caller)
			return err
		}},
		{do: func(ctx context.Context) error {
			for _, upgrade := range plane.saved.upgrades(c.plan) {
				report(Step{Text: upgrade, Warning: true})
			}
			awaitNodes = c.startNodes(ctx, c.plan.Nodes, apiAnswers)
			return nil
		}},
	}, plane.startAPIServer(), []step{
		// The API server answers before it is ready: it has its RBAC roles still to create.
		// The kubelet needs none of those, so it starts in between.
		{do: func(context.Context) error {
			kubeletStart = time.Now()
			c.group.Start(kubelet)
			close(apiAnswers)
			return nil
		}},
		{goal: goal("the API server is ready", programs.APIServer, supervise.Check(plane.isReady).Poll)},
		{do: plane.saveState},
		{do: func(ctx context.Context) error {
			extras = guard.Start(func() error { return c.startExtras(ctx) })
			return nil
		}},
		plane.start(supervise.Command{Name: programs.ControllerManager}), // these two open no port to ask on
		plane.start(supervise.Command{Name: programs.Scheduler}),
		{goal: goal("the node is Ready", programs.Kubelet, nodeReady)},
		{do: func(context.Context) error { return <-extras }},
		{do: c.startProxy},
		{goal: goal("pods can run", programs.ControllerManager, c.podsCanRun)},
		c.reportServices(report),
		{do: func(context.Context) error {
			if c.nodesErr = awaitNodes(); c.nodesErr == nil && len(c.plan.Nodes) > 0 {
				report(Step{Text: fmt.Sprint("all ", 1+len(c.plan.Nodes), " nodes are Ready")})
			}
			return c.keys.WriteKubeconfig(c.folder.Kubeconfig(), c.nodeName(), plane.server(), pki.Admin.File)
		}},
	})
}

// startProxy comes late: if the Node object did not exist yet, kube-proxy would wait before it tried again.
func (c *cluster) startProxy(ctx context.Context) error {
	return c.node.StartProxy(ctx, c.plan.Programs[programs.Proxy], c.plan.background())
}

func (c *cluster) reportServices(report func(Step)) step {
	return step{do: func(ctx context.Context) error {
		work, err := c.awaitServices(ctx, c.plan.Caller.Timeout, programs.Components...)
		if work {
			report(Step{Text: "Services work"})
		}
		return err
	}}
}

func (c *cluster) podsCanRun(ctx context.Context) error {
	if err := c.controlPlane.awaitDefaults(ctx); err != nil {
		return err
	}
	return c.node.AwaitUntainted(ctx)
}

// awaitServices waits until Services work, and reports true, or until it is clear that they will not.
func (c *cluster) awaitServices(ctx context.Context, timeout time.Duration, watched ...string) (work bool, err error) {
	var problem string
	settled := supervise.Check(func(ctx context.Context) (lasting bool) {
		problem, lasting = c.node.ServicesProblem(ctx)
		return problem == "" || lasting
	})
	if err := c.group.Await(ctx, *goal("Services work", programs.Proxy, settled.Poll), timeout, watched...); err != nil {
		return false, errors.Join(err, errors.New(problem))
	}
	return problem == "", nil
}

// stop stops every component. etcd goes last, so that the others can finish their writes.
func (c *cluster) stop() {
	c.group.Stop(programs.Components[1:]...)
	c.group.Stop(programs.Etcd)
}
