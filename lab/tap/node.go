package tap

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"crib/internal/rpc"
	"crib/lab/clock"
	"crib/lab/fault"
	"crib/lab/nodes"
	"crib/lab/runtimes"
	"crib/lab/trace"
	"crib/sandbox/api"
	"crib/sandbox/layout"
	"crib/sandbox/node"
	"crib/stream"
)

// nodeTap is the node.Observer. The trace and the fault rules live here, in the
// node's process, so that they outlast a restart of the server, and a reboot.
type nodeTap struct {
	hub    *trace.Hub
	faults *fault.Rules
	layout layout.Layout
	other  runtimes.Programs
	first  *rpc.Client // for an added node, whose trace and rules are that one's
	// startScopes maps a container's id to the trace.Scope of its StartContainer,
	// so that its exit can be shown as a result of that call.
	startScopes sync.Map

	serverHasEnded atomic.Bool
}

// Node returns the lab's node.Observer.
func Node() node.Observer {
	t := &nodeTap{hub: new(trace.Hub)}
	t.faults = fault.NewRules(t.hub, t.act)
	return t
}

func (t *nodeTap) Starting(config api.Config) error {
	l := config.Layout
	t.layout, t.other = l, runtimes.Of(config.Options)
	t.hub.Node, t.hub.Flags, t.faults.Resolve = nodes.Name(config), trace.FlagsOf(l), t.nodesOf
	if l.Node != "" {
		t.first = rpc.NewClient(l.First().NodeSocket())
		t.hub.RelayTo(t.first)
		return clock.Of(l).Join()
	}
	if err := t.hub.Flags.Reset(); err != nil {
		return err
	}
	if err := clock.Restore(l); err != nil {
		return fmt.Errorf("restore the node's clock: %w", err)
	}
	t.hub.UseClock(clock.Of(l))
	return clock.Of(l).Join()
}

func (t *nodeTap) Handle(mux *http.ServeMux) {
	t.hub.Handle(mux)
	if t.first == nil {
		t.faults.Handle(mux)
	}
	t.events().Handle(mux)
}

// ServerStarted traces a restart of the CRI server. Its first start is left out, as part of the sandbox's.
func (t *nodeTap) ServerStarted() {
	if t.serverHasEnded.Load() {
		t.hub.Publish(trace.Event{Kind: trace.Process, Action: trace.ServerStarted, Text: "the CRI server has started"})
	}
}

func (t *nodeTap) ServerEnded(exitCode int) {
	t.serverHasEnded.Store(true)
	t.hub.Publish(trace.Event{
		Kind: trace.Process, Action: trace.ServerEnded, ExitCode: &exitCode,
		Text: fmt.Sprint("the CRI server has ended, with code ", exitCode),
	})
	t.hub.AbandonCalls()
}

func (t *nodeTap) Stopped() { t.hub.Stop() }

func (t *nodeTap) StopForeign(ctx context.Context, grace time.Duration, isFinal bool) (int, error) {
	if !t.other.Exists() {
		return 0, nil
	}
	return runtimes.StopContainers(ctx, t.layout, grace, isFinal)
}

func (t *nodeTap) FreezeForeign() (kill func()) {
	if !t.other.Exists() {
		return func() {}
	}
	return runtimes.Freeze()
}

func (t *nodeTap) PodStarted(ctx context.Context, p api.Pod) {
	scope := trace.ScopeOf(ctx)
	scope.Pod = p.ID
	var namespaces []string
	if p.Network != layout.NodeNetwork {
		namespaces = append(namespaces, "net", "uts")
	}
	if p.IPC != "" {
		namespaces = append(namespaces, "ipc")
	}
	if len(namespaces) > 0 {
		t.hub.Step(scope, trace.Namespaces, "namespaces made: "+strings.Join(namespaces, ", "))
	}
	if p.Address.IsValid() {
		t.hub.Step(scope, trace.Address, "address given: "+p.Address.String())
	}
}

func (t *nodeTap) PodStopped(ctx context.Context) {
	t.hub.Step(trace.ScopeOf(ctx), trace.Released, "namespaces and address given back")
}

func (t *nodeTap) ContainerCreated(ctx context.Context, files api.ContainerFiles) {
	scope := trace.ScopeOf(ctx)
	scope.Container = files.ID
	t.hub.Step(scope, trace.Mounted, fmt.Sprint("root mounted: a writable layer over the image's ", len(files.Root)))
}

func (t *nodeTap) ContainerStarting(ctx context.Context, id string) {
	t.startScopes.Store(id, trace.ScopeOf(ctx))
}

func (t *nodeTap) ContainerChanged(status api.Status) {
	stored, ok := t.startScopes.Load(status.ID)
	if !ok {
		return
	}
	scope := stored.(trace.Scope)
	if status.Phase != api.Exited {
		t.hub.Step(scope, trace.Started, fmt.Sprint("process started: pid ", status.PID))
		return
	}
	t.startScopes.Delete(status.ID)
	t.hub.Publish(trace.Exit(scope, status.ExitCode))
}

func (t *nodeTap) ContainerRemoved(ctx context.Context, id string) {
	t.startScopes.Delete(id)
	t.hub.Step(trace.ScopeOf(ctx), trace.Unmounted, "root unmounted")
}

// SessionHooks ties a session to the call that asked for its URL, in the trace and for the fault rules.
func (t *nodeTap) SessionHooks(ctx context.Context, runtime stream.Runtime) stream.Hooks {
	scope := trace.ScopeOf(ctx)
	return stream.Hooks{
		Runtime:   t.hub.Runtime(scope, runtime),
		Observer:  t.hub.Observer(scope),
		Interfere: func(transport string) stream.Interference { return t.interfere(scope, transport) },
	}
}
