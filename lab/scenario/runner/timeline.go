package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"crib/internal/rpc"
	"crib/lab/fault"
	"crib/lab/jq"
	"crib/lab/trace"
)

// maxTimeline bounds the trace that a run keeps, as JSON. A filter could not read much more in its time.
const maxTimeline = 32 << 20

// maxForPolls is the size at which a timeline that no filter reads stops taking polls. Hours of them would fill it.
const maxForPolls = 4 << 20

// timeline is the trace of a run so far.
type timeline struct {
	pollsUpTo int           // a size
	ended     chan struct{} // is closed once the sandbox has stopped
	filters   jq.Session    // one for all the steps, so that each event is decoded once

	mu      sync.Mutex
	events  []trace.Event
	encoded []json.RawMessage // the same, as JSON
	size    int               // of that, with a comma for each
	gap     error             // why events are missing, if they are
	changed chan struct{}     // is closed at the next event
	hits    map[int]hits      // by the id of a fault's rule; these are counted past maxTimeline too
}

// hits is what the trace says of a fault's rule.
type hits struct {
	any     bool
	problem string
}

// followTrace subscribes to the trace, and collects it in the background until ctx ends. No event after its return is
// missed.
func followTrace(ctx context.Context, node *rpc.Client, pollsUpTo int) (*timeline, error) {
	t := &timeline{pollsUpTo: pollsUpTo, ended: make(chan struct{}), changed: make(chan struct{}), hits: map[int]hits{}}
	subscribed := make(chan error, 1)
	report := func(err error) {
		select {
		case subscribed <- err:
		default: // only the first is read
		}
	}
	go func() {
		defer t.filters.Close()
		defer close(t.ended)
		for batch, err := range trace.Events(ctx, node, trace.Query{}) {
			report(err)
			t.add(batch, err)
		}
	}()
	return t, <-subscribed
}

func (t *timeline) add(batch []trace.Event, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err != nil {
		t.gap = err
	}
	for _, e := range batch {
		if e.Kind == trace.Fault && (e.Failed || !t.hits[e.Rule].any) {
			t.hits[e.Rule] = hits{any: true, problem: fault.ProblemIn(e)}
		}
		if e.Polling && t.size >= t.pollsUpTo {
			continue
		}
		if e.Kind == trace.Missed {
			t.gap = fmt.Errorf("the trace has missed %d events, which came too fast", e.Missed)
		}
		if t.size > maxTimeline {
			t.gap = fmt.Errorf("the trace is larger than %d MiB", maxTimeline>>20)
			continue
		}
		encoded, _ := json.Marshal(e) // it was decoded from JSON
		t.events, t.encoded, t.size = append(t.events, e), append(t.encoded, encoded), t.size+len(encoded)+1
	}
	close(t.changed)
	t.changed = make(chan struct{})
}

// forget drops the events so far.
func (t *timeline) forget() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.events, t.encoded, t.size, t.gap = nil, nil, 0, nil
}

// next returns a channel that is closed at the next event.
func (t *timeline) next() <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.changed
}

// asJSON returns the events for a filter. It fails if any are missing, since that could give a wrong verdict.
func (t *timeline) asJSON() ([]json.RawMessage, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clip(t.encoded), t.gap
}

// err says why events are missing, if they are.
func (t *timeline) err() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.gap
}

func (t *timeline) hitsOf(rule int) hits {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.hits[rule]
}

// soFar returns the events, which the caller must not change. all returns a copy.
func (t *timeline) soFar() []trace.Event {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clip(t.events)
}

func (t *timeline) all() []trace.Event { return slices.Clone(t.soFar()) }
