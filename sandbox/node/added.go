package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"crib/internal/cause"
	"crib/internal/guard"
	"crib/internal/rpc"
	"crib/sandbox/api"
	"crib/sandbox/launch"
	"crib/sandbox/process/reaper"
)

// exitTime is how long an added node has to write its records, before it is killed.
const exitTime = 3 * time.Second

// added is the nodes that the first one has started. They are its children, and run this same package.
type added struct {
	nest   launch.Nest
	byName sync.Map // to a *reaper.Child
}

func (n *node) startNode(ctx context.Context, request api.NodeStart) (none rpc.None, err error) {
	if request.Number < 2 || request.Number > api.MaxNodes {
		return none, cause.Invalid.Errorf("a sandbox has at most %d nodes", api.MaxNodes)
	}
	_, _ = n.stopNode(ctx, api.NodeStop{Name: request.Name}) // only a grace period can fail
	config := n.config
	config.Layout, config.Options = config.Layout.Added(request.Name), request.Options
	config.Address, config.Pods, err = n.network.Place(request.Number)
	if err != nil {
		return none, err
	}
	child, err := n.added.nest.Start(config)
	if err != nil {
		return none, err
	}
	if err := n.network.Attach(fmt.Sprintf("/proc/%d/ns/net", child.PID), request.Number); err != nil {
		child.Signal(syscall.SIGKILL)
		return none, err
	}
	n.added.byName.Store(request.Name, child)
	return none, nil
}

func (n *node) stopNode(ctx context.Context, request api.NodeStop) (outlasted int, err error) {
	found, isKnown := n.added.byName.Load(request.Name)
	if !isKnown {
		return 0, nil
	}
	child := found.(*reaper.Child)
	defer n.added.byName.CompareAndDelete(request.Name, child)

	if request.Grace > 0 {
		client := rpc.NewClient(n.config.Layout.Added(request.Name).NodeSocket())
		defer client.Close()
		ctx, cancel := context.WithTimeout(ctx, request.Grace+exitTime)
		defer cancel()
		if outlasted, err = api.ShutDown.Do(ctx, client, request.Grace); errors.Is(err, rpc.ErrDown) {
			err = nil
		}
	}
	child.Signal(syscall.SIGINT)
	select {
	case <-child.Done():
	case <-time.After(exitTime):
		child.Signal(syscall.SIGKILL)
		child.Wait()
	}
	return outlasted, err
}

// stopNodes begins to stop them all. wait returns how many containers have outlasted the grace period.
func (n *node) stopNodes(grace time.Duration) (wait func() int) {
	var outlasted atomic.Int64
	var stops sync.WaitGroup
	for name := range n.added.byName.Range {
		stops.Go(guard.Func(func() {
			count, err := n.stopNode(context.Background(), api.NodeStop{Name: name.(string), Grace: grace})
			if outlasted.Add(int64(count)); err != nil {
				slog.Warn("some containers have had no grace period", "node", name, "error", err)
			}
		}))
	}
	return func() int {
		stops.Wait()
		return int(outlasted.Load())
	}
}
