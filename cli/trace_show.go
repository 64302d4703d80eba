package cli

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"crib/lab/tap/methods"
	"crib/lab/trace"
	"crib/lab/trace/text"
	"crib/lab/trace/web"
)

// maxPageEvents is the most events that --html holds in memory. Later ones are only counted.
const maxPageEvents = 200_000

// traceSink is one output format of a trace. Print is called for each batch of events,
// Tick a few times a second, and Flush at the end.
type traceSink interface {
	Print([]trace.Event) error
	Tick(time.Time) error
	Flush() error
}

// show writes a trace in the chosen format, until it ends or the user interrupts it.
func (f *traceFlags) show(cmd *cobra.Command, live bool, source web.Source) error {
	ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	out := cmd.OutOrStdout()
	var sink traceSink
	switch {
	case f.web:
		server, err := web.Listen(f.port)
		if err != nil {
			return err
		}
		fmt.Fprintln(out, server.URL())
		fmt.Fprintln(cmd.ErrOrStderr(), "crib: open that in a browser; Ctrl-C stops it")
		return server.Serve(ctx, source)
	case f.html != "":
		// The page is written at the end. Open it first, so that a bad path fails before a trace is collected.
		file, err := os.OpenFile(f.html, os.O_WRONLY|os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
		defer file.Close()
		sink = &htmlSink{file: file}
	case f.output == "json":
		sink = jsonSink{out}
	default:
		// Queries are usually folded into a count, which would leave nothing to see if the filter passes only them.
		unfolded := f.all || len(f.filter.Methods) > 0 && allQueries(f.filter.Methods)
		options := text.Options{Colour: useColour(), Verbose: f.verbose, Unfolded: unfolded}
		sink = &text.Printer{Out: out, Options: options}
	}
	return copyEvents(ctx, source, sink, func() {
		if live {
			fmt.Fprintln(cmd.ErrOrStderr(), "crib: tracing; Ctrl-C stops it")
		}
	})
}

// allQueries reports whether every named method only reads state.
func allQueries(names []string) bool {
	return !slices.ContainsFunc(names, func(method string) bool { return !methods.IsQuery(method) })
}

func useColour() bool {
	return isTerminal(os.Stdout) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

// copyEvents copies from source to sink until the source ends. It calls connected at the first batch.
func copyEvents(ctx context.Context, source web.Source, sink traceSink, connected func()) error {
	batches := make(chan []trace.Event)
	var sourceErr error
	go func() {
		defer close(batches)
		for batch, err := range source(ctx) {
			sourceErr = err
			if err == nil {
				batches <- batch
			}
		}
	}()
	connected = sync.OnceFunc(connected)
	ticks := time.Tick(250 * time.Millisecond)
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
				return errors.Join(flushErr, sourceErr)
			}
			connected()
			err = sink.Print(batch)
		}
		if err != nil {
			return err
		}
	}
}

// jsonSink writes each event as one line of JSON.
type jsonSink struct{ out io.Writer }

func (s jsonSink) Print(events []trace.Event) error {
	out := bufio.NewWriter(s.out)
	for _, e := range events {
		line, err := json.Marshal(e)
		if err != nil {
			return err
		}
		fmt.Fprintln(out, text.Escape(string(line)))
	}
	return out.Flush()
}

func (jsonSink) Tick(time.Time) error { return nil }
func (jsonSink) Flush() error         { return nil }

// htmlSink collects events, and writes them as one web page at the end.
type htmlSink struct {
	file   *os.File
	events []trace.Event
	missed int
}

func (s *htmlSink) Print(events []trace.Event) error {
	room := min(len(events), maxPageEvents-len(s.events))
	s.events = append(s.events, events[:room]...)
	s.missed += len(events) - room
	return nil
}

func (*htmlSink) Tick(time.Time) error { return nil }

func (s *htmlSink) Flush() error {
	if s.missed > 0 {
		missed := trace.Event{Version: trace.Version, Time: time.Now(), Kind: trace.Missed, Missed: s.missed}
		s.events = append(s.events, missed)
	}
	var page bytes.Buffer
	if err := web.WriteHTML(&page, s.events); err != nil {
		return err
	}
	return os.WriteFile(s.file.Name(), page.Bytes(), 0o600)
}
