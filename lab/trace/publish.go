package trace

import (
	"context"
	"log/slog"

	"crib/internal/rpc"
)

// Publish adds events to the trace, from any process in the sandbox. A failure is only logged.
func Publish(ctx context.Context, node *rpc.Client, events ...Event) {
	if _, err := record.Do(context.WithoutCancel(ctx), node, events); err != nil {
		slog.Warn("some events are missing from the trace", "error", err)
	}
}
