package node

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"crib/internal/guard"
	"crib/internal/rpc"
	"crib/sandbox/container"
)

// A reboot keeps this process, and with it the namespaces, the network and the observer. The node
// only forgets its pods and containers. To the next server, that is the same as a new node.

func (n *node) terminateContainers(ctx context.Context, grace time.Duration) (rpc.None, error) {
	var stops errgroup.Group
	stops.Go(guard.ErrFunc(func() error {
		_, err := n.observer.StopForeign(ctx, grace, false)
		return err
	}))
	for _, c := range n.allContainers() {
		stops.Go(guard.ErrFunc(func() error { return c.Stop(ctx, syscall.SIGTERM, grace) }))
	}
	return rpc.None{}, stops.Wait()
}

func (n *node) powerOff(ctx context.Context, _ rpc.None) (rpc.None, error) {
	ctx = context.WithoutCancel(ctx) // nothing may stay frozen
	n.power.Lock()
	defer n.power.Unlock()
	slog.Info("powering off")
	// All is frozen before anything is killed, so that nothing can act on another's end.
	n.server.freeze()
	containers := n.allContainers()
	container.Freeze(containers)
	killForeign := n.observer.FreezeForeign()
	n.server.kill()
	killForeign()

	if err := n.forgetContainers(ctx, containers); err != nil {
		return rpc.None{}, err
	}
	return rpc.None{}, n.forgetPods()
}

// serverGone reports whether the server that made a call has ended. After a power cut, the call's context
// ends a little too late: powerOff may have listed the pods and containers by then.
func (n *node) serverGone(call context.Context) bool { return call.Err() != nil || n.server.off.Load() }

func (n *node) resetMounts(context.Context, rpc.None) (rpc.None, error) {
	n.power.Lock()
	defer n.power.Unlock()
	return rpc.None{}, n.firstBoot.Restore(n.binds.list())
}

func (n *node) powerOn(context.Context, rpc.None) (rpc.None, error) {
	n.power.Lock()
	defer n.power.Unlock()
	if !n.server.off.Load() {
		return rpc.None{}, nil
	}
	slog.Info("powering on")
	n.mu.Lock()
	n.startedAt = time.Now()
	n.mu.Unlock()
	n.server.off.Store(false)
	return rpc.None{}, n.server.restart(0)
}

func (n *node) forgetContainers(ctx context.Context, containers []*container.Container) error {
	var removals errgroup.Group
	for _, c := range containers {
		removals.Go(guard.ErrFunc(func() error {
			if err := c.Remove(ctx); err != nil {
				return fmt.Errorf("end container %s: %w", c.ID, err)
			}
			n.mu.Lock()
			defer n.mu.Unlock()
			delete(n.containers, c.ID)
			return nil
		}))
	}
	return removals.Wait()
}

func (n *node) forgetPods() error {
	n.mu.Lock()
	pods := slices.Collect(maps.Values(n.pods))
	n.mu.Unlock()
	var stops errgroup.Group
	for _, p := range pods {
		stops.Go(guard.ErrFunc(func() error {
			if err := p.Stop(); err != nil {
				return fmt.Errorf("end pod %s: %w", p.ID, err)
			}
			n.mu.Lock()
			defer n.mu.Unlock()
			delete(n.pods, p.ID)
			return nil
		}))
	}
	return stops.Wait()
}
