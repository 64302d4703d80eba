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
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"crib/lab/tap/methods"
	"crib/lab/trace"
	"crib/lab/trace/text"
	"crib/lab/trace/web"
)

// maxPageEvents bounds what a live --html keeps until it is stopped.
const maxPageEvents = 200_000

// traceSink takes batches, a tick a few times a second, and at last a flush.
type traceSink interface {
	Print([]trace.Event) error
	Tick(time.Time) error
	Flush() error
}

// present shows a trace until it ends or the user interrupts it.
func (f *traceFlags) present(cmd *cobra.Command, live bool, source web.Source) error {
	ctx, stop := interruptible(cmd.Context())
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
		file, err := os.OpenFile(f.html, os.O_WRONLY|os.O_CREATE, 0o600) // now, so that a bad path loses no trace
		if err != nil {
			return err
		}
		defer file.Close()
		sink = &pageSink{file: file}
	case f.output == "json":
		sink = jsonSink{out}
	default:
		sink = &text.Printer{Out: out, Options: text.Options{Colour: useColour(), Verbose: f.verbose, Unfolded: f.all || len(f.filter.Methods) > 0 && onlyAsk(f.filter.Methods)}}
	}
	return pour(ctx, source, sink, func() {
		if live {
			fmt.Fprintln(cmd.ErrOrStderr(), "crib: tracing; Ctrl-C stops it")
		}
	})
}

// onlyAsk is true of a filter that would leave nothing but a count of polls.
func onlyAsk(names []string) bool {
	return !slices.ContainsFunc(names, func(method string) bool { return !methods.IsQuery(method) })
}

func useColour() bool {
	return isTerminal(os.Stdout) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

func pour(ctx context.Context, source web.Source, sink traceSink, connected func()) error {
	batches := make(chan []trace.Event)
	var ended error
	go func() {
		defer close(batches)
		for batch, err := range source(ctx) {
			if ended = err; err == nil {
				batches <- batch
			}
		}
	}()
	announce, ticks := sync.OnceFunc(connected), time.Tick(250*time.Millisecond)
	for {
		var err error
		select {
		case now := <-ticks:
			err = sink.Tick(now)
		case batch, open := <-batches:
			if !open && ctx.Err() != nil {
				return sink.Flush()
			} else if !open {
				return errors.Join(sink.Flush(), ended)
			}
			announce()
			err = sink.Print(batch)
		}
		if err != nil {
			return err
		}
	}
}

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

type pageSink struct {
	file   *os.File
	events []trace.Event
	missed int
}

func (s *pageSink) Print(events []trace.Event) error {
	room := min(len(events), maxPageEvents-len(s.events))
	s.events, s.missed = append(s.events, events[:room]...), s.missed+len(events)-room
	return nil
}

func (*pageSink) Tick(time.Time) error { return nil }

func (s *pageSink) Flush() error {
	if s.missed > 0 {
		s.events = append(s.events, trace.Event{Version: trace.Version, Time: time.Now(), Kind: trace.Missed, Missed: s.missed})
	}
	var page bytes.Buffer
	if err := web.WriteHTML(&page, s.events); err != nil {
		return err
	}
	return os.WriteFile(s.file.Name(), page.Bytes(), 0o600)
}
