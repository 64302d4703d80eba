package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"crib/internal/cause"
	"crib/internal/guard"
	"crib/internal/rpc"
	"crib/lab/clock"
	"crib/lab/node"
	"crib/lab/nodes"
	"crib/lab/objects"
	"crib/lab/programs"
	"crib/lab/roles"
	"crib/sandbox/api"
	"crib/sandbox/layout"
)

// Each added node is a sandbox with a kube role of its own, which join.go has. The first node's role starts them all.

const (
	// AddNode returns once pods can run there. It also starts a node anew that the cluster has.
	AddNode rpc.Call[NodePlan, rpc.None] = "AddNode"
	// RemoveNode deletes a node with its files. It answers with how many containers have outlasted the grace period.
	RemoveNode rpc.Call[api.NodeStop, int] = "RemoveNode"
)

// startNodes begins with what needs no API server, and goes on once apiAnswers is closed.
func (c *cluster) startNodes(ctx context.Context, all []NodePlan, apiAnswers <-chan struct{}) (wait func() error) {
	failures := make([]error, len(all))
	var starts sync.WaitGroup
	for i, n := range all {
		if n.Problem != "" {
			failures[i] = errors.New(n.Problem)
			continue
		}
		number, err := storeNode(c.info.Layout, n.AddedNode)
		starts.Go(guard.Func(func() {
			if err == nil {
				err = c.startNode(ctx, n, number, apiAnswers)
			}
			if err != nil {
				failures[i] = fmt.Errorf("node %s: %w", n.Name, err)
			}
		}))
	}
	return func() error {
		starts.Wait()
		if err := errors.Join(failures...); err != nil {
			return fmt.Errorf("%w\nThe rest of the cluster is up. %q starts a node again, and %q deletes it",
				err, c.commandLine("node add NAME"), c.commandLine("node remove NAME"))
		}
		return nil
	}
}

func (c *cluster) startNode(ctx context.Context, n NodePlan, number int, apiAnswers <-chan struct{}) error {
	l, options := c.info.Layout.Added(n.Name), c.info.Options
	options.Hostname, options.Lab, options.InventedCPUs = n.Name, n.Options.Lab, n.Options.InventedCPUs
	if n.Runtime != nil {
		options.OtherRuntime = n.Options.OtherRuntime
	}
	if err := node.CheckShape(l, options); err != nil {
		return err
	}
	if err := c.startSandbox(ctx, api.NodeStart{Name: n.Name, Number: number, Options: options}); err != nil {
		return err
	}
	select {
	case <-apiAnswers:
	case <-ctx.Done():
		return ctx.Err()
	}

	plan := c.plan
	plan.Nodes, plan.Joins, plan.Kubelet = nil, &c.info.Addresses, *c.kubelet.Load()
	plan.Kubelet.Manifests, plan.Kubelet.Wrap = "", "" // a static pod is for one node, and so is a debugger
	plan.Kubelet.Files = plan.Spec.Files               // which a restart has dropped
	if n.Programs != nil {
		plan.Programs, plan.Kubelet.Program = n.Programs, n.Programs[programs.Kubelet]
	}
	return Start(ctx, l, plan, func(Step) {})
}

func (c *cluster) startSandbox(ctx context.Context, request api.NodeStart) error {
	defer clock.Of(c.info.Layout).Hold(clock.Works).Close() // its first processes have yet to get on the clock
	if _, err := api.StartNode.Do(ctx, c.client, request); err != nil {
		return err
	}
	machine, err := roles.Machine.Connect(ctx, c.info.Layout.Added(request.Name))
	if err == nil {
		machine.Close()
	}
	return err
}

// withFirst is withCluster for a call that only the first node of a whole cluster takes.
func withFirst[T any](r *role, do func(*cluster) (T, error)) (T, error) {
	return withCluster(r, func(c *cluster) (none T, _ error) {
		if c.addons == nil {
			return none, cause.WrongState.Errorf("only a cluster with an API server and a node can have more nodes")
		}
		return do(c)
	})
}

func (r *role) addNode(ctx context.Context, n NodePlan) (rpc.None, error) {
	return withFirst(r, func(c *cluster) (rpc.None, error) {
		answers := make(chan struct{})
		close(answers)
		err := c.startNodes(ctx, []NodePlan{n}, answers)()
		return rpc.None{}, errors.Join(err, c.addons.NodesChanged(ctx))
	})
}

// removeNode deletes the node's pods by force. They have ended, and no kubelet is left to say so.
func (r *role) removeNode(ctx context.Context, request api.NodeStop) (int, error) {
	return withFirst(r, func(c *cluster) (int, error) {
		if !slices.Contains(nodes.Added(r.layout), request.Name) {
			return 0, cause.NotFound.Errorf("there is no added node %.40q", request.Name)
		}
		ctx, server := context.WithoutCancel(ctx), c.controlPlane.api
		path := "/api/v1/nodes/" + request.Name
		if err := server.Patch(ctx, path, []byte(`{"spec": {"unschedulable": true}}`)); err != nil {
			return 0, err
		}
		outlasted, graceErr := api.StopNode.Do(ctx, c.client, request)
		if err := server.Delete(ctx, path); err != nil {
			return 0, err
		}
		if err := deletePodsOf(ctx, server, request.Name); err != nil {
			return 0, err
		}
		if err := os.RemoveAll(r.layout.Added(request.Name).Data); err != nil {
			return 0, err
		}
		return outlasted, errors.Join(graceErr, c.addons.NodesChanged(ctx))
	})
}

func deletePodsOf(ctx context.Context, server *objects.Client, name string) error {
	pods, err := objects.Get[struct{ Items []objects.Header }](ctx, server,
		"/api/v1/pods?fieldSelector=spec.nodeName="+name)
	for _, pod := range pods.Items {
		path := fmt.Sprintf("/api/v1/namespaces/%s/pods/%s?gracePeriodSeconds=0", pod.Metadata.Namespace, pod.Metadata.Name)
		err = errors.Join(err, server.Delete(ctx, path))
	}
	return err
}

// stopNodes begins to stop every added node. wait adds to an Ending how their containers have ended.
func stopNodes(ctx context.Context, l layout.Layout, grace time.Duration) (wait func(*Ending)) {
	all, first := l.AllAdded(), rpc.NewClient(l.NodeSocket())
	killed, failures := make([]int, len(all)), make([]error, len(all))
	var stops sync.WaitGroup
	for i, added := range all {
		stops.Go(func() {
			killed[i], failures[i] = api.StopNode.Do(ctx, first, api.NodeStop{Name: added.Node, Grace: grace})
		})
	}
	return func(e *Ending) {
		stops.Wait()
		first.Close()
		for i := range all {
			if e.Killed += killed[i]; !errors.Is(failures[i], rpc.ErrDown) {
				e.GraceErr = errors.Join(e.GraceErr, failures[i])
			}
		}
	}
}
