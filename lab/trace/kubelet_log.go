package trace

import (
	"bufio"
	"context"
	"io"
	"iter"
	"slices"
	"strings"
	"time"

	"crib/internal/guard"
	"crib/internal/lazy"
)

// logInterval is how often a log that is being followed is read.
const logInterval = 100 * time.Millisecond

// logLine is klog's: the severity, the time, a thread's id and the place in the source, then the text.
var (
	logLine = lazy.Regexp(`^([IWEF])(\d{4} \d\d:\d\d:\d\d\.\d+) +\d+ (\S+)\] (.*)`)
	logPod  = lazy.Regexp(`\bpods?=\[?"([^/"]+)/([^"]+)"`)
)

// WithKubeletLog adds to a trace's batches those lines of the kubelet's log which name a pod that the query asks for.
// now is the node's time.
func WithKubeletLog(
	ctx context.Context, batches iter.Seq2[[]Event, error], log io.Reader, query Query, now func() time.Time,
) iter.Seq2[[]Event, error] {
	type result struct {
		batch []Event
		err   error
	}
	return func(yield func([]Event, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		results := make(chan result)
		guard.Go(func() {
			defer close(results)
			for batch, err := range batches {
				select {
				case results <- result{batch, err}:
				case <-ctx.Done():
					return
				}
			}
		})
		lines := logReader{Reader: bufio.NewReader(log), query: query, now: now}
		if query.Since.IsZero() {
			lines.query.Since = now()
		}
		var ticks <-chan time.Time // none before the first batch, which holds the past
		for {
			var next result
			open := true
			select {
			case next, open = <-results:
			case <-ticks:
			}
			if !open {
				return
			}
			if ticks == nil {
				ticks = time.Tick(logInterval)
			}
			if next.err == nil {
				next.batch = append(lines.read(), next.batch...)
				slices.SortStableFunc(next.batch, func(a, b Event) int { return a.Time.Compare(b.Time) })
			}
			if !yield(next.batch, next.err) {
				return
			}
		}
	}
}

type logReader struct {
	*bufio.Reader
	query   Query
	now     func() time.Time
	partial string // the start of a line that is still being written
}

// read returns the matching lines that have been added since the last call.
func (r *logReader) read() (events []Event) {
	for {
		more, err := r.ReadString('\n')
		r.partial += more
		if err != nil {
			r.query.Since = time.Time{} // all later lines are new, even if the kubelet's clock has been stepped back
			return events
		}
		e, ok := parseLogLine(r.partial, r.now())
		r.partial = ""
		if ok && !e.Time.Before(r.query.Since) && slices.ContainsFunc(r.query.Pods, e.IsPod) {
			events = append(events, e)
		}
	}
}

// parseLogLine marks the event as having secrets, since the kubelet may log a container's whole spec.
func parseLogLine(line string, now time.Time) (e Event, ok bool) {
	parts, pod := logLine().FindStringSubmatch(line), logPod().FindStringSubmatch(line)
	if parts == nil || pod == nil {
		return e, false
	}
	at, err := time.ParseInLocation("2006 0102 15:04:05", now.Format("2006 ")+parts[2], now.Location())
	if at.After(now.Add(24 * time.Hour)) { // klog leaves the year out
		at = at.AddDate(-1, 0, 0)
	}
	return Event{
		Version: Version, Time: at, Kind: Log, From: Client, To: Client, Failed: parts[1] != "I", Secrets: true,
		Scope: Scope{Caller: Kubelet, Namespace: pod[1], PodName: pod[2]},
		Text:  strings.TrimSpace(parts[4]) + " (" + parts[3] + ")",
	}, err == nil
}
