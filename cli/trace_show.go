package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"crib/lab/calls"
	"crib/lab/trace"
	"crib/lab/trace/text"
	"crib/lab/trace/web"
)

// show writes a trace in the chosen format, until it ends or the user interrupts it.
func (f *traceFlags) show(cmd *cobra.Command, live bool, source web.Source) error {
	ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	out := cmd.OutOrStdout()
	var sink traceSink
	var page *htmlSink
	switch {
	case f.web:
		server, err := web.Listen(f.port)
		if err != nil {
			return err
		}
		if live {
			source = web.Remember(ctx, source)
		}
		fmt.Fprintln(out, server.URL())
		fmt.Fprintln(cmd.ErrOrStderr(), "crib: open that in a browser; Ctrl-C stops it")
		return server.Serve(ctx, source)
	case f.html != "":
		if err := checkOutput("--html", f.html); err != nil {
			return err
		}
		var err error
		if page, err = newHTMLSink(); err != nil {
			return err
		}
		defer page.draft.Close()
		sink = page
	case f.output == "json":
		sink = jsonSink{out}
	default:
		// Queries are usually folded into a count, which would leave nothing to see if the filter passes only them.
		unfolded := f.all || len(f.filter.Methods) > 0 && allQueries(f.filter.Methods)
		options := text.Options{Colour: useColour(), Verbose: f.verbose, Unfolded: unfolded}
		sink = &text.Printer{Out: out, Options: options}
	}
	seen := &countingSink{traceSink: sink}
	err := copyEvents(ctx, source, live, seen, func() {
		if live {
			fmt.Fprintln(cmd.ErrOrStderr(), "crib: tracing; Ctrl-C stops it")
		}
	})
	if errors.Is(err, trace.ErrStopped) {
		warn(cmd, err.Error())
		err = nil
	}
	if page != nil && (err == nil || live) { // a mistake in a saved trace must not cost an earlier page
		err = errors.Join(err, page.saveAs(f.html))
	}
	if err == nil && seen.events == 0 {
		warn(cmd, f.whyEmpty(cmd))
	}
	if f.html != "" && seen.secrets {
		warn(cmd, f.html+" holds what is not redacted: secrets, payloads or a log. Read it before you share it.")
	}
	return err
}

func (f *traceFlags) whyEmpty(cmd *cobra.Command) string {
	switch {
	case len(f.filter.Pods)+len(f.filter.Containers)+len(f.filter.Methods) > 0:
		return "no event matches; a name must match whole, so try a pattern such as 'web*' (a static pod ends in -NODE)"
	case cmd.Flags().Changed("since"):
		return "there are no events in that time; try a longer --since"
	}
	return "there are no events"
}

// allQueries reports whether every named method only reads state.
func allQueries(names []string) bool {
	return !slices.ContainsFunc(names, func(method string) bool { return !calls.IsQuery(method) })
}

func useColour() bool {
	return isTerminal(os.Stdout) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

// copyEvents copies from source to sink until the source ends. It calls connected at the first batch.
func copyEvents(ctx context.Context, source web.Source, live bool, sink traceSink, connected func()) error {
	batches := make(chan []trace.Event)
	var sourceErr error
	go func() {
		defer close(batches)
		for batch, err := range source(ctx) {
			sourceErr = err
			if err == nil || len(batch) > 0 {
				batches <- batch
			}
		}
	}()
	connected = sync.OnceFunc(connected)
	var ticks <-chan time.Time
	if live { // otherwise the text would depend on how fast the events are read
		ticks = time.Tick(250 * time.Millisecond)
	}
	for {
		var err error
		select {
		case now := <-ticks:
			err = sink.Tick(now)
		case batch, open := <-batches:
			if !open {
				if ctx.Err() != nil {
					sourceErr = nil // an interrupt is the normal way to end a trace
				}
				flushErr := sink.Flush() // keep what arrived before a failure
				return cmp.Or(flushErr, sourceErr)
			}
			connected()
			err = sink.Print(batch)
		}
		if err != nil {
			return err
		}
	}
}
