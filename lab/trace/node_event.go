package trace

import (
	"context"

	"crib/internal/rpc"
)

// RecordNodeEvent publishes something that happened to the node, from any process in the sandbox.
// If a fault rule caused it, ctx has the scope of the call that the rule hit.
func RecordNodeEvent(ctx context.Context, node *rpc.Client, action, text string) error {
	e := Event{Kind: Node, Scope: ScopeOf(ctx), Action: action, Text: text}
	_, err := record.Do(context.WithoutCancel(ctx), node, []Event{e})
	return err
}
