package cli

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"crib/internal/usertext"
	"crib/lab/trace"
	"crib/lab/trace/web"
)

// traceSink is one output format of a trace. Print is called for each batch of events,
// Tick a few times a second, and Flush at the end.
type traceSink interface {
	Print([]trace.Event) error
	Tick(time.Time) error
	Flush() error
}

// countingSink notes what has passed, for the remarks at the end.
type countingSink struct {
	traceSink
	events  int // other than those that pass every filter
	secrets bool
}

func (s *countingSink) Print(events []trace.Event) error {
	for _, e := range events {
		if e.Kind != trace.Process && e.Kind != trace.Node {
			s.events++
		}
		s.secrets = s.secrets || e.HasSecrets()
	}
	return s.traceSink.Print(events)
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
		fmt.Fprintln(out, usertext.Escape(string(line)))
	}
	return out.Flush()
}

func (jsonSink) Tick(time.Time) error { return nil }

func (jsonSink) Flush() error { return nil }

// The most that --html puts in a page, for the browser's sake. Later events are only counted. Polls and data are most
// of a long trace, and stop at half of this, so that the page has the calls at its end too.
const (
	maxPageEvents = 200_000
	maxPageBytes  = 256 << 20
)

// htmlSink writes events as one web page, which is whole after Flush.
type htmlSink struct {
	draft                  *os.File // has no name, so it goes with this process
	page                   *web.PageWriter
	written, bytes, missed int
}

func newHTMLSink() (s *htmlSink, err error) {
	s = &htmlSink{}
	if s.draft, err = os.CreateTemp("", "crib-page"); err != nil {
		return nil, err
	}
	s.page, err = web.NewPageWriter(s.draft)
	if err = errors.Join(err, os.Remove(s.draft.Name())); err != nil {
		return nil, errors.Join(err, s.draft.Close())
	}
	return s, nil
}

func (s *htmlSink) Print(events []trace.Event) error {
	var kept []trace.Event
	for _, e := range events {
		share := 1
		if e.IsHighVolume() {
			share = 2
		}
		if s.written < maxPageEvents/share && s.bytes < maxPageBytes/share {
			kept, s.written, s.bytes = append(kept, e), s.written+1, s.bytes+trace.Size(&e)
		}
	}
	s.missed += len(events) - len(kept)
	return s.page.Write(kept)
}

func (*htmlSink) Tick(time.Time) error { return nil }

func (s *htmlSink) Flush() error {
	if s.missed > 0 {
		missed := trace.Event{
			Version: trace.Version, Time: time.Now(), Kind: trace.Missed, Missed: s.missed,
			Text: "did not fit in this page, polling and data first",
		}
		if err := s.page.Write([]trace.Event{missed}); err != nil {
			return err
		}
	}
	return s.page.Close()
}

func (s *htmlSink) saveAs(path string) error {
	if _, err := s.draft.Seek(0, io.SeekStart); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, s.draft)
	return errors.Join(err, file.Close())
}
