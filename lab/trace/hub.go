package trace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"crib/internal/rpc"
	"crib/lab/clock"
)

const (
	// The hub's calls.
	follow  rpc.Feed[Query, []Event]    = "Trace"
	record  rpc.Call[[]Event, rpc.None] = "TraceRecord"
	reserve rpc.Call[rpc.None, uint64]  = "TraceReserve" // returns the first of callBlock unused call numbers

	watched  Flag = "trace-watched" // someone is reading the trace
	secrets  Flag = "trace-secrets" // a reader has asked for unredacted messages
	payloads Flag = "trace-payloads"
)

// The limits of each ring of past events, and of each reader's queue of new ones.
const (
	ringEvents  = 4096
	ringBytes   = 4 << 20
	queueEvents = 16384
	queueBytes  = 32 << 20
)

// stopWait is how long a stopping sandbox waits for a reader that is slow.
const stopWait = 500 * time.Millisecond

// Query says what a reader wants.
type Query struct {
	Filter
	Since             time.Time // zero for nothing from the past
	PastOnly          bool
	Payloads, Secrets bool
}

// ErrStopped ends the events of a sandbox that has stopped cleanly.
var ErrStopped = errors.New("the sandbox has stopped")

// Events yields batches from a node's hub. The first holds the past events, and may be empty.
func Events(ctx context.Context, node *rpc.Client, query Query) iter.Seq2[[]Event, error] {
	return func(yield func([]Event, error) bool) {
		for batch, err := range follow.Follow(ctx, node, query) {
			if err != nil {
				err = fmt.Errorf("the sandbox has stopped without a word: %w", err)
			}
			if !yield(batch, err) || query.PastOnly {
				return
			}
			if slices.ContainsFunc(batch, func(e Event) bool { return e.Kind == Process && e.Action == SandboxStopped }) {
				yield(nil, ErrStopped)
				return
			}
		}
	}
}

// Hub keeps recent events and passes new ones to the readers. It is in the node, so it outlives the server.
type Hub struct {
	Node  string // for the events that name none
	Flags Flags
	relay *relay // nil in the first node

	watching, payloads atomic.Bool
	reserved           atomic.Uint64 // the highest call number that a recorder has been given

	mu         sync.Mutex
	calls      queue // the ring of past events, other than polls and frames
	highVolume queue // the ring of past polls and frames
	readers    []*reader
	open       openCalls
	clock      clock.Clock
	skip       time.Duration // of that clock, as far as the trace has told of it
}

type reader struct {
	Query
	pending queue
	missed  int
	wake    chan struct{}
}

// Handle serves the hub's calls.
func (h *Hub) Handle(mux *http.ServeMux) {
	follow.Handle(mux, h.follow)
	record.Handle(mux, func(_ context.Context, events []Event) (rpc.None, error) {
		for _, e := range events {
			h.Publish(e)
		}
		h.Flush()
		return rpc.None{}, nil
	})
	reserve.Handle(mux, func(ctx context.Context, none rpc.None) (uint64, error) {
		if h.relay != nil {
			return reserve.Do(ctx, h.relay.first, none)
		}
		return h.reserved.Add(callBlock) - callBlock + 1, nil
	})
}

// Watching reports whether anyone reads. Frames are worth decoding only then.
func (h *Hub) Watching() bool { return h.watching.Load() || h.relay != nil && h.Flags.IsSet(watched) }

// WantsPayloads reports whether a reader has asked for them.
func (h *Hub) WantsPayloads() bool {
	return h.payloads.Load() || h.relay != nil && h.Flags.IsSet(payloads)
}

// Step publishes something that the node did for a call.
func (h *Hub) Step(scope Scope, action, text string) {
	h.Publish(StepOf(scope, action, text))
}

// Stop publishes the last event, and gives the readers a moment to take it and hang up.
func (h *Hub) Stop() {
	if h.relay != nil {
		h.Publish(Event{Kind: Process, Action: NodeStopped, Text: "the node has stopped"})
		h.Flush()
		return
	}
	h.Publish(Event{Kind: Process, Action: SandboxStopped, Text: "the sandbox has stopped"})
	for deadline := time.Now().Add(stopWait); h.Watching() && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
}

// Publish never waits for a reader. The event's slices must not change afterwards.
func (h *Hub) Publish(e Event) {
	e.Version, e.Node = Version, cmp.Or(e.Node, h.Node)
	h.mu.Lock()
	defer h.mu.Unlock()
	if e.Time.IsZero() {
		e.Time = time.Now()
	}
	h.open.note(&e)
	if h.relay != nil {
		h.relay.queued.push(e)
		return
	}
	if !e.IsHighVolume() && !e.Probe {
		h.noteJumpsLocked(e.Time)
	}
	h.addLocked(e)
}

// noteJumpsLocked comes before each event that is news. It says how far time has jumped since the last.
func (h *Hub) noteJumpsLocked(now time.Time) {
	jumped := h.clock.Stir() - h.skip
	if jumped < time.Second {
		return
	}
	h.skip += jumped
	h.addLocked(Event{
		Version: Version, Time: now, Kind: Process, Action: Jumped, JumpedMS: float64(jumped.Milliseconds()),
		Text: fmt.Sprintf("time has jumped by %v, while all was idle", jumped.Round(time.Second/10)),
	})
}

// UseClock comes before the first event.
func (h *Hub) UseClock(c clock.Clock) { h.clock, h.skip = c, c.Skip() }

func (h *Hub) addLocked(e Event) {
	for _, r := range h.readers {
		r.enqueue(e)
	}
	ring := &h.calls
	if e.IsHighVolume() {
		ring = &h.highVolume
	}
	ring.push(Query{}.strip(e))
	for len(ring.events) > ringEvents || ring.bytes > ringBytes {
		ring.dropOldest()
	}
}

// strip removes the secrets and the payload from e, unless q asks for them.
func (q Query) strip(e Event) Event {
	if q.Secrets && e.Unredacted != nil {
		e.Message, e.Secrets = e.Unredacted, true
	}
	e.Unredacted = nil
	if !q.Payloads {
		e.Payload = nil
	}
	return e
}

// enqueue queues e for the reader. Once the queue is full, it only counts events until the reader drains it.
func (r *reader) enqueue(e Event) {
	if r.Matches(&e) {
		r.push(r.strip(e))
	}
}

func (r *reader) push(e Event) {
	if r.missed > 0 || len(r.pending.events) >= queueEvents || r.pending.bytes >= queueBytes {
		r.missed++
	} else {
		r.pending.push(e)
	}
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

func (h *Hub) follow(ctx context.Context, query Query) iter.Seq[[]Event] {
	return func(yield func([]Event) bool) {
		r := &reader{Query: query, wake: make(chan struct{}, 1)}
		batch := h.subscribe(r)
		defer h.unsubscribe(r)
		for yield(batch) && !query.PastOnly {
			select {
			case <-r.wake:
				batch = h.drain(r)
			case <-ctx.Done():
				return
			}
		}
	}
}

// subscribe adds a reader and returns the past events under one lock, so that no event is lost or comes twice.
func (h *Hub) subscribe(r *reader) (past []Event) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !r.PastOnly {
		h.readers = append(h.readers, r)
		h.updateFlagsLocked()
	}
	if r.Since.IsZero() {
		return nil
	}
	past = slices.Concat(h.calls.events, h.highVolume.events)
	past = slices.DeleteFunc(past, func(e Event) bool { return e.Time.Before(r.Since) || !r.Matches(&e) })
	// Sort, since even one ring can be out of order: while no one is reading, the server reports its calls late, in
	// batches.
	slices.SortStableFunc(past, func(a, b Event) int { return a.Time.Compare(b.Time) })
	return past
}

func (h *Hub) unsubscribe(r *reader) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.readers = slices.DeleteFunc(h.readers, func(other *reader) bool { return other == r })
	h.updateFlagsLocked()
}

func (h *Hub) updateFlagsLocked() {
	h.watching.Store(len(h.readers) > 0)
	h.payloads.Store(slices.ContainsFunc(h.readers, func(r *reader) bool { return r.Payloads }))
	h.Flags.Set(watched, h.watching.Load())
	h.Flags.Set(payloads, h.payloads.Load())
	h.Flags.Set(secrets, slices.ContainsFunc(h.readers, func(r *reader) bool { return r.Secrets }))
}

func (h *Hub) drain(r *reader) []Event {
	h.mu.Lock()
	defer h.mu.Unlock()
	events := r.pending.events
	if r.missed > 0 {
		events = append(events, Event{Version: Version, Time: time.Now(), Kind: Missed, Missed: r.missed})
	}
	r.pending, r.missed = queue{}, 0
	return events
}

// queue is a list of events, and their approximate size.
type queue struct {
	events []Event
	bytes  int
}

// Size counts the bytes of the fields that can make an event large.
func Size(e *Event) int { return len(e.Message) + len(e.Payload) + len(e.Text) }

func (q *queue) push(e Event) {
	q.events = append(q.events, e)
	q.bytes += Size(&e)
}

func (q *queue) dropOldest() {
	q.bytes -= Size(&q.events[0])
	q.events[0] = Event{}
	q.events = q.events[1:]
}
