package demo

import (
	"context"
	"time"

	"crib/internal/rpc"
	"crib/lab/trace"
	"crib/lab/trace/text"
)

// watch follows the trace until ctx ends, and discards it: the node records frames only
// while the trace has a reader. It returns once the node has answered.
func (t *tour) watch(ctx context.Context) error {
	watching := make(chan error, 1)
	go func() {
		for _, err := range trace.Events(ctx, rpc.NewClient(t.layout.NodeSocket()), trace.Query{}) {
			select {
			case watching <- err:
			default:
			}
		}
	}()
	return <-watching
}

// traced runs a step, and then prints its part of the trace.
func (t *tour) traced(ctx context.Context, step func(context.Context) error) error {
	began := time.Now()
	if err := step(ctx); err != nil {
		return err
	}
	time.Sleep(20 * time.Millisecond) // for the last frames of a session that has just hung up
	printer := text.Printer{Out: t.out, Options: text.Options{Indent: "   "}}
	query := trace.Query{Since: began, PastOnly: true}
	for events, err := range trace.Events(ctx, rpc.NewClient(t.layout.NodeSocket()), query) {
		if err != nil {
			return err
		}
		if err := printer.Print(events); err != nil {
			return err
		}
	}
	return printer.Flush()
}
