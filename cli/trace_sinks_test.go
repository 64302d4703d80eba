package cli

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"crib/lab/trace"
)

func TestAFullPageCountsTheRest(t *testing.T) {
	for limit, nearlyFill := range map[string]func(*htmlSink){
		"events": func(s *htmlSink) { s.written = maxPageEvents - 1 },
		"bytes":  func(s *htmlSink) { s.bytes = maxPageBytes - 1 },
	} {
		sink, err := newHTMLSink()
		if err != nil {
			t.Fatal(err)
		}
		nearlyFill(sink)
		path := filepath.Join(t.TempDir(), "page.html")
		events := []trace.Event{{Text: "it fits"}, {Text: "too late"}}
		err = errors.Join(sink.Print(events), sink.Print(events[1:]), sink.Flush(), sink.saveAs(path), sink.draft.Close())
		page, _ := os.ReadFile(path)
		has := func(text string) bool { return strings.Contains(string(page), text) }
		if err != nil || !has("it fits") || has("too late") || !has(`"missed":2`) || !has("</html>") {
			t.Errorf("at the limit of %s: got %v, and a page of %d bytes", limit, err, len(page))
		}
	}
}

func TestPollsLeaveRoomForTheEndOfALongTrace(t *testing.T) {
	sink, err := newHTMLSink()
	if err != nil {
		t.Fatal(err)
	}
	sink.written = maxPageEvents/2 - 1
	path := filepath.Join(t.TempDir(), "page.html")
	events := []trace.Event{{Polling: true, Text: "an early poll"}, {Polling: true, Text: "a late poll"}, {Text: "the last call"}}
	err = errors.Join(sink.Print(events), sink.Flush(), sink.saveAs(path), sink.draft.Close())
	page, _ := os.ReadFile(path)
	has := func(text string) bool { return strings.Contains(string(page), text) }
	if err != nil || !has("an early poll") || has("a late poll") || !has("the last call") || !has(`"missed":1`) {
		t.Errorf("got %v, and a page of %d bytes", err, len(page))
	}
}
