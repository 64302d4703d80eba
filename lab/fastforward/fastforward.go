// Package fastforward makes the node's time jump whenever every program is waiting for it. Its role, which itself
// stays in real time, repeats this:
//
//	wait until every thread in the sandbox sleeps --> add up to a second to each program's clock --> wake each program
//
// A Go program then fires all its timers that are due, in their order. docs/time.md has the rules for users.
//
// Read fastforward.go first, for the calls, and then jump.go. Package clock has what the other processes do.
package fastforward

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"syscall"
	"time"

	"crib/internal/cause"
	"crib/internal/guard"
	"crib/internal/rpc"
	"crib/lab/clock"
	"crib/lab/event"
	"crib/lab/roles"
	"crib/lab/spec"
	"crib/lab/trace"
	"crib/sandbox/api"
	"crib/sandbox/launch"
	"crib/sandbox/layout"
)

// RoleName is the argv[0] of the role.
const RoleName = string(roles.Clock)

const (
	// setTime says what a fast-forward does: with spec.Fast it jumps, and with spec.Real it only waits.
	setTime rpc.Call[spec.Time, rpc.None] = "SetTime"
	// Hurry makes time jump whenever it can, until the caller hangs up.
	Hurry rpc.Lease[rpc.None] = "Hurry"
	// Obstacle returns what has kept time from jumping for the last second, or "".
	Obstacle rpc.Call[rpc.None, string] = "Obstacle"
)

// SetTime allows the event fast-forward in a sandbox, until that stops. It fails if the host forbids the method.
func SetTime(ctx context.Context, l layout.Layout, speed spec.Time) error {
	role, err := roles.Clock.Connect(ctx, l)
	if err != nil {
		return err
	}
	defer role.Close()
	if _, err := setTime.Do(ctx, role, speed); err != nil {
		return fmt.Errorf("make time %s: %w", speed, err)
	}
	return nil
}

// Main runs the role.
func Main() error {
	return launch.Serve(func(l layout.Layout) (func() error, error) {
		k, mux := &keeper{layout: l, node: rpc.NewClient(l.NodeSocket()), processes: map[int]*process{}}, http.NewServeMux()
		info, err := api.Info.Do(context.Background(), k.node, rpc.None{})
		if err != nil {
			return nil, err
		}
		k.api = info.Addresses.ClusterDNS
		setTime.Handle(mux, k.setTime)
		enter.Handle(mux, k.enter)
		Hurry.Handle(mux, k.hurry)
		Obstacle.Handle(mux, k.lastObstacle)
		event.Handlers{event.FastForward: k.fastForward}.Handle(mux)
		listener, err := launch.Listen(roles.Clock.Socket(l))
		if err != nil {
			return nil, err
		}
		return func() error { return http.Serve(listener, mux) }, nil
	})
}

func (k *keeper) setTime(_ context.Context, speed spec.Time) (none rpc.None, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if speed == spec.Fast && k.file.File == nil {
		if err := tryHost(); err != nil { // before the clock's file is made, so that real time works as before
			return none, err
		}
		if err := k.adoptAll(); err != nil {
			return none, err
		}
		guard.Go(k.watchSleeps)
	}
	k.speed = speed
	return none, nil
}

// tryHost starts a program as Kubernetes' will be started.
func tryHost() error {
	cmd := exec.Command("/proc/self/exe", "version")
	cmd.SysProcAttr = new(syscall.SysProcAttr)
	if err := clock.Clock("").StartCommand(cmd, time.Hour); err != nil {
		return err
	}
	if err := cmd.Wait(); err != nil {
		return fmt.Errorf("a program on the node's clock has failed: %w", err)
	}
	poller, err := openPoller(os.Getpid())
	poller.close()
	return err
}

// adoptAll puts the roles that are running on the clock. Whatever starts from now on finds the clock's file.
func (k *keeper) adoptAll() (err error) {
	shared := clock.Of(k.layout)
	file, err := shared.Create()
	if err != nil {
		return err
	}
	k.refresh()
	for _, p := range k.processes {
		if !p.isRole() {
			continue
		}
		if err := shared.Adopt(p.pid, 0); err != nil && p.isRole() { // else it has ended meanwhile
			file.Close()
			return err
		}
	}
	k.file, k.saved = file, file.Skip()
	return nil
}

func (k *keeper) hurry(rpc.None) (io.Closer, error) {
	if k.timeSpeed() != spec.Fast {
		return nil, errNotAllowed
	}
	ctx, cancel := context.WithCancel(context.Background())
	guard.Go(func() {
		if err := k.jumpUntil(ctx, clock.RunsCommand, time.Unix(1<<40, 0)); ctx.Err() == nil {
			slog.Error("time has stopped jumping", "error", err)
		}
	})
	return closer(cancel), nil
}

type closer func()

func (c closer) Close() error {
	c()
	return nil
}

var errNotAllowed = cause.WrongState.Errorf(
	`time is real here; start Kubernetes with "--time fast", or give the scenario "time: fast"`)

func (k *keeper) timeSpeed() spec.Time {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.speed
}

func (k *keeper) fastForward(ctx context.Context, r event.Request) (_ event.Outcome, err error) {
	speed, by, began := k.timeSpeed(), time.Duration(r.By), time.Now()
	if speed == "" {
		return event.Outcome{}, errNotAllowed
	}
	end := clock.Of(k.layout).Now().Add(by)
	trace.Publish(ctx, k.node, trace.OfNode(ctx, string(r.Do), fmt.Sprint("time goes forward by ", by)))
	if speed == spec.Fast {
		err = k.jumpUntil(ctx, clock.Works, end)
	} else {
		select {
		case <-time.After(by):
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if err != nil {
		return event.Outcome{}, fmt.Errorf("fast-forward: %w", err)
	}
	trace.Publish(ctx, k.node, trace.Event{Kind: trace.Process, Action: trace.Arrived, Text: "the fast-forward has ended"})
	took := time.Since(began)
	const text = "%v have passed on the node, in %.1fs: %.0f times real speed."
	return event.Says(text, by, took.Seconds(), float64(by)/float64(took)), nil
}
