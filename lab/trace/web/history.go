package web

import (
	"context"
	"iter"
	"slices"
	"sync"

	"crib/lab/trace"
)

// How much of a live trace is kept for pages that open later. A page itself keeps no more.
const (
	historyEvents = 100_000
	historyBytes  = 128 << 20
)

// history is a live trace so far.
type history struct {
	mu      sync.Mutex
	events  []trace.Event
	dropped int // from the start
	bytes   int
	ended   bool
	err     error
	changed chan struct{} // closed and replaced at each change
}

// Remember starts to follow a live source, and returns once that has yielded its first batch. The source that it
// returns replays everything since then, so a page that opens late or is reloaded misses nothing.
func Remember(ctx context.Context, live Source) Source {
	h := &history{changed: make(chan struct{})}
	begun := h.changed
	go func() {
		var last error
		for batch, err := range live(ctx) {
			h.add(batch, false, nil)
			last = err
		}
		h.add(nil, true, last)
	}()
	<-begun
	return h.replay
}

func (h *history) add(batch []trace.Event, ended bool, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, e := range batch {
		h.events, h.bytes = append(h.events, e), h.bytes+trace.Size(&e)
	}
	for len(h.events) > historyEvents || h.bytes > historyBytes {
		h.bytes -= trace.Size(&h.events[0])
		h.events[0] = trace.Event{}
		h.events, h.dropped = h.events[1:], h.dropped+1
	}
	h.ended, h.err = ended, err
	close(h.changed)
	h.changed = make(chan struct{})
}

func (h *history) replay(ctx context.Context) iter.Seq2[[]trace.Event, error] {
	return func(yield func([]trace.Event, error) bool) {
		for seen := 0; ; {
			h.mu.Lock()
			batch := slices.Clone(h.events[max(0, seen-h.dropped):])
			if missed := h.dropped - seen; missed > 0 && len(batch) > 0 {
				batch = slices.Insert(batch, 0, trace.Event{
					Version: trace.Version, Time: batch[0].Time, Kind: trace.Missed, Missed: missed,
					Text: "were older than crib trace keeps",
				})
			}
			seen = h.dropped + len(h.events)
			ended, err, changed := h.ended, h.err, h.changed
			h.mu.Unlock()

			if !yield(batch, nil) {
				return
			}
			if ended && err != nil {
				yield(nil, err)
			}
			if ended {
				return
			}
			select {
			case <-changed:
			case <-ctx.Done():
				return
			}
		}
	}
}
