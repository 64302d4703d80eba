package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/klog/v2"

	"crib/internal/cause"
	"crib/internal/rpc"
	"crib/lab/clock"
	"crib/lab/node"
	"crib/lab/programs"
	"crib/lab/roles"
	"crib/sandbox/api"
	"crib/sandbox/launch"
	"crib/sandbox/layout"
)

// RoleName is the argv[0] of the process that supervises a cluster.
const RoleName = string(roles.Kube)

// errNoCluster has the same kind as rpc.ErrDown, since to a command both mean that there is no cluster.
var errNoCluster = cause.Unavailable.Errorf("the cluster is not running")

var errChanging = errors.New("the cluster is starting or restarting")

// role is the process that supervises a cluster, so that none of this runs in the sandbox's PID 1.
// All its threads are in the node's network namespace. If it dies, the node kills the components.
type role struct {
	layout   layout.Layout
	changing sync.Mutex // held by up, restart and stop
	cluster  atomic.Pointer[cluster]
}

// Main runs the kube role.
func Main() error {
	klog.SetSlogLogger(slog.Default())
	return launch.Serve(func(l layout.Layout) (func() error, error) {
		if err := clock.Of(l).Join(); err != nil {
			return nil, err
		}
		r, mux := &role{layout: l}, http.NewServeMux()
		up.Handle(mux, r.up)
		Inspect.Handle(mux, r.inspect)
		CurrentPlan.Handle(mux, r.currentPlan)
		KubeletPods.Handle(mux, r.kubeletPods)
		Restart.Handle(mux, r.restart)
		stop.Handle(mux, r.stop)
		stopKubelet.Handle(mux, r.stopKubelet)
		r.events().Handle(mux)
		AddNode.Handle(mux, r.addNode)
		RemoveNode.Handle(mux, r.removeNode)
		restore.Handle(mux, r.restore)
		listener, err := launch.Listen(roles.Kube.Socket(l))
		if err != nil {
			return nil, err
		}
		return func() error { return http.Serve(listener, mux) }, nil
	})
}

func (r *role) up(ctx context.Context, plan Plan) iter.Seq[Step] {
	return func(yield func(Step) bool) {
		r.changing.Lock()
		defer r.changing.Unlock()
		if r.cluster.Load() != nil {
			yield(Step{Done: true, AlreadyUp: true})
			return
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		report := func(step Step) {
			if ctx.Err() == nil && !yield(step) {
				cancel()
			}
		}
		c, err := r.start(ctx, plan, report)
		if err != nil {
			summary, _, _ := strings.Cut(err.Error(), "\n") // the rest quotes a component's own log
			slog.Error("the cluster did not come up", "error", summary)
			report(Step{Error: err.Error()})
			os.Exit(1) // exiting releases the published ports and the folder's lock
		}
		r.cluster.Store(c)
		last := Step{Done: true}
		if c.nodesErr != nil {
			last.Error = c.nodesErr.Error()
		}
		report(last)
	}
}

// start leaves no component running if it fails.
func (r *role) start(ctx context.Context, plan Plan, report func(Step)) (*cluster, error) {
	client := rpc.NewClient(r.layout.NodeSocket())
	info, err := api.Info.Do(ctx, client, rpc.None{})
	if err != nil {
		return nil, err
	}
	c := newCluster(plan, info, client)
	if err = c.up(ctx, report); err == nil {
		return c, nil
	}
	c.stop()
	if c.controlPlane != nil {
		stopNodes(context.WithoutCancel(ctx), r.layout, 0)(new(Ending))
		err = errors.Join(err, c.controlPlane.saveEtcd())
	}
	return nil, err
}

func (r *role) node() (*node.Node, error) {
	c := r.cluster.Load()
	if c == nil || c.node == nil {
		return nil, errNoCluster
	}
	return c.node, nil
}

func (r *role) kubeletPods(ctx context.Context, _ rpc.None) ([]json.RawMessage, error) {
	n, err := r.node()
	if err != nil {
		return nil, err
	}
	return n.Pods(ctx)
}

func (r *role) inspect(ctx context.Context, _ rpc.None) (Status, error) {
	c := r.cluster.Load()
	if c == nil {
		return Status{}, errNoCluster
	}
	return c.inspect(ctx), nil
}

func (r *role) currentPlan(context.Context, rpc.None) (Plan, error) {
	c := r.cluster.Load()
	if c == nil {
		return Plan{}, errNoCluster
	}
	plan := c.plan
	plan.Kubelet = *c.kubelet.Load()
	return plan, nil
}

// stop shuts the components down cleanly. The caller then asks the node to end this process.
func (r *role) stop(context.Context, rpc.None) (rpc.None, error) {
	if !r.changing.TryLock() {
		return rpc.None{}, errChanging
	}
	defer r.changing.Unlock()
	c := r.cluster.Swap(nil)
	if c != nil {
		c.stop()
	}
	return rpc.None{}, nil
}

func (r *role) stopKubelet(context.Context, rpc.None) (rpc.None, error) {
	if !r.changing.TryLock() {
		return rpc.None{}, errChanging
	}
	defer r.changing.Unlock()
	if c := r.cluster.Load(); c != nil {
		c.group.Stop(programs.Kubelet)
	}
	return rpc.None{}, nil
}
