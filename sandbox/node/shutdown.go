package node

import (
	"context"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"crib/internal/guard"
	"crib/sandbox/api"
	"crib/sandbox/container"
)

// A node ends in two steps. Other releases send it these signals too, so their meaning must not change.
//
//	SIGTERM, SIGHUP or api.ShutDown --> the server ends; containers get their stop signal, and a grace period
//	then, or at once on SIGINT      --> what still runs is killed, and the node exits

// replyTime is how long the caller of api.ShutDown has to read its reply, before the node ends unasked.
const replyTime = 5 * time.Second

// awaitQuit returns when it is time for the second step. A second SIGTERM does not hasten that:
// at a logout, systemd sends both SIGTERM and SIGHUP.
func (n *node) awaitQuit(terminate <-chan os.Signal) {
	select {
	case <-n.quit:
		return
	case <-terminate:
	}
	guard.Go(func() {
		defer n.askToQuit()
		if _, err := n.drain(api.DefaultGrace); err != nil {
			slog.Warn("some containers have had no grace period", "error", err)
		}
	})
	<-n.quit
}

func (n *node) askToQuit() {
	select {
	case n.quit <- syscall.SIGINT:
	default: // it has been asked already
	}
}

// shutDown goes on if its caller hangs up, since a node without a server is of no use.
func (n *node) shutDown(_ context.Context, grace time.Duration) (int, error) {
	defer func() { time.AfterFunc(replyTime, guard.Func(n.askToQuit)) }()
	return n.drain(grace)
}

// drain is the first step. It returns how many containers still run.
// The server ends first, so that no client can start a container in place of one that exits.
func (n *node) drain(grace time.Duration) (int, error) {
	slog.Info("shutting down", "grace", grace)
	n.draining.Store(true)
	onOtherNodes := n.stopNodes(grace)
	foreign, err := n.observer.StopForeign(context.Background(), grace, true) // which takes the server
	n.server.stop()
	return foreign + interrupt(context.Background(), n.allContainers(), grace) + onOtherNodes(), err
}

func (n *node) interruptPods(ctx context.Context, request api.Interruption) (int, error) {
	containers := slices.DeleteFunc(n.allContainers(), func(c *container.Container) bool {
		return !slices.Contains(request.Pods, c.Pod.ID)
	})
	foreign, err := n.observer.StopForeign(ctx, request.Grace, false)
	return foreign + interrupt(ctx, containers, request.Grace), err
}

// interrupt signals all the containers at once, and returns how many outlast the grace period.
func interrupt(ctx context.Context, containers []*container.Container, grace time.Duration) int {
	ctx, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	var running atomic.Int64
	var all sync.WaitGroup
	for _, c := range containers {
		all.Go(guard.Func(func() {
			if !c.Interrupt(ctx) {
				running.Add(1)
			}
		}))
	}
	all.Wait()
	return int(running.Load())
}

// stop is the second step. The kernel would kill the containers anyway when the node
// exits, but then nobody would finish their logs or record their exit codes.
func (n *node) stop() {
	awaitOtherNodes := n.stopNodes(0)
	n.server.stop()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if _, err := n.killContainers(ctx, func(*container.Container) bool { return true }); err != nil {
		slog.Warn("some exits are not on record", "error", err)
	}
	awaitOtherNodes()
	_ = os.RemoveAll(n.config.Layout.Run)
	slog.Info("sandbox is down")
}
