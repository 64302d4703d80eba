package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"time"

	"crib/lab/trace"
	"crib/lab/trace/text"
	"crib/lab/trace/web"
)

// traceSink is one output format of a trace. Print is called for each batch of events,
// Tick a few times a second, and Flush at the end.
type traceSink interface {
	Print([]trace.Event) error
	Tick(time.Time) error
	Flush() error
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

func (jsonSink) Flush() error { return nil }

// maxPageEvents is the most events that --html holds in memory. Later ones are only counted.
const maxPageEvents = 200_000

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
