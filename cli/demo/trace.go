package demo

import (
	"context"
	"errors"
	"time"

	"crib/internal/rpc"
	"crib/lab/trace"
	"crib/lab/trace/text"
)

// watch reads the trace until ctx ends, only because frames are recorded while someone does.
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

// traced takes a step, and then prints its part of the trace.
func (t *tour) traced(ctx context.Context, step func(context.Context) error) error {
	began := time.Now()
	if err := step(ctx); err != nil {
		return err
	}
	time.Sleep(20 * time.Millisecond) // for the last frames of a session that has just hung up
	printer := text.Printer{Out: t.out, Options: text.Options{Indent: "   "}}
	for events, err := range trace.Events(ctx, rpc.NewClient(t.layout.NodeSocket()), trace.Query{Since: began, PastOnly: true}) {
		if err = errors.Join(err, printer.Print(events)); err != nil {
			return err
		}
	}
	return printer.Flush()
}
