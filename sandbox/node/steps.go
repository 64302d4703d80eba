package node

import (
	"context"
	"fmt"
	"strings"

	"crib/lab/trace"
	"crib/sandbox/api"
	"crib/sandbox/layout"
)

// The steps that the trace shows between a call and its reply.

func (n *node) tracePod(ctx context.Context, p api.Pod) {
	scope := trace.ScopeOf(ctx)
	scope.Pod = p.ID
	var made []string
	if p.Network != layout.NodeNetwork {
		made = append(made, "net", "uts")
	}
	if p.IPC != "" {
		made = append(made, "ipc")
	}
	if len(made) > 0 {
		n.trace.Step(scope, "namespaces made: "+strings.Join(made, ", "))
	}
	if p.Address.IsValid() {
		n.trace.Step(scope, "address given: "+p.Address.String())
	}
}

func (n *node) traceRoot(ctx context.Context, files api.ContainerFiles) {
	scope := trace.ScopeOf(ctx)
	scope.Container = files.ID
	n.trace.Step(scope, fmt.Sprintf("root mounted: a writable layer over the image's %d", len(files.Root)))
}

// statusChanged hears of every container's start and exit. Both belong to its StartContainer.
func (n *node) statusChanged(status api.Status) {
	if started, ok := n.startScopes.Load(status.ID); ok {
		e := trace.Event{Kind: trace.Step, From: trace.Server, To: trace.Container, Scope: started.(trace.Scope)}
		e.Text = fmt.Sprint("process started: pid ", status.PID)
		if status.Phase == api.Exited {
			e.From, e.To, e.Text = trace.Container, trace.Server, fmt.Sprint("exit seen: code ", status.ExitCode)
			n.startScopes.Delete(status.ID)
		}
		n.trace.Publish(e)
	}
	n.watchers.notify(status)
}
