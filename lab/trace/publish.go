package trace

import (
	"context"
	"fmt"
	"log/slog"

	"crib/internal/rpc"
)

// Publish adds events to the trace, from any process in the sandbox. A failure is only logged.
func Publish(ctx context.Context, node *rpc.Client, events ...Event) {
	if _, err := record.Do(context.WithoutCancel(ctx), node, events); err != nil {
		slog.Warn("some events are missing from the trace", "error", err)
	}
}

// OfNode returns the trace event for something that happens to the whole node. If a fault triggered it, ctx has the
// scope of the call that was hit.
func OfNode(ctx context.Context, action, text string) Event {
	return Event{Kind: Node, Scope: ScopeOf(ctx), Action: action, Text: text}
}

// StepOf returns the event for something that the runtime has done for a call.
func StepOf(scope Scope, action, text string) Event {
	return Event{Kind: Step, From: Server, To: Container, Scope: scope, Action: action, Text: text}
}

// Exit returns the event for the end of a container, which has the scope of its StartContainer.
func Exit(scope Scope, code int) Event {
	return Event{
		Kind: Step, From: Container, To: Server, Scope: scope,
		Action: Exited, ExitCode: &code, Failed: code != 0, Text: fmt.Sprint("exit seen: code ", code),
	}
}
