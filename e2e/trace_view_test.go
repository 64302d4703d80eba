//go:build e2e

package e2e

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"testing"
)

func TestTraceViewStreams(t *testing.T) {
	const events = 40_000
	s := newSandbox(t)
	event := fmt.Sprintf(`{"v":1,"time":"2026-01-02T03:04:05Z","kind":"step","text":%q}`+"\n", strings.Repeat("x", 1500))
	saved := s.write("big.jsonl", strings.Repeat(event, events))
	size := len(event) * events

	// The command's memory is read near its end, while it waits for room in a pipe.
	reader, writer, err := os.Pipe()
	check(t, err)
	defer reader.Close()
	cmd := s.command("crib", "trace", "view", saved, "--html", "/dev/stdout")
	cmd.Stdout = writer
	view := start(t, cmd)
	writer.Close()
	var page bytes.Buffer
	must(io.CopyN(&page, reader, int64(size-1<<20)))(t)
	_, peak, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", view.Process.Pid)))(t)), "VmHWM:")
	peakKiB := must(strconv.Atoi(strings.Fields(peak)[0]))(t)
	t.Logf("a trace of %d MiB took %d MiB", size>>20, peakKiB>>10)
	equal(t, "it took less than the trace's size", peakKiB<<10 < size, true)
	must(io.Copy(&page, reader))(t)
	view.ok()
	equal(t, "events in the page", strings.Count(page.String(), `"kind":"step"`), events)

	// A mistake costs neither the trace nor an earlier page.
	earlier := s.write("earlier.html", "earlier")
	s.crib("trace", "view", saved, "--html", saved).fails(2, "would overwrite the trace")
	s.crib("trace", "view", s.write("bad.jsonl", event+"}"), "--html", earlier).fails(1, "event 2")
	equal(t, "size of the trace", must(os.Stat(saved))(t).Size(), int64(size))
	equal(t, "the earlier page", string(must(os.ReadFile(earlier))(t)), "earlier")

	piped := s.command("crib", "trace", "view", "/dev/stdin", "-o", "json")
	piped.Stdin = strings.NewReader(event)
	equal(t, "a trace from a pipe", start(t, piped).ok()+"\n", event)
}
