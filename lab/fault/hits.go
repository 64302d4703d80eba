package fault

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"crib/internal/rpc"
	"crib/lab/trace"
	"crib/stream"
)

// The server's calls. The scope of the CRI call comes with them.
const (
	// match counts and returns the rules that hit a call.
	match rpc.Call[rpc.None, []State] = "FaultMatch"
	// strike marks one of them in the trace, and ends when the call has waited enough.
	strike rpc.Feed[int, outcome] = "FaultStrike"
)

type outcome string

const (
	waiting outcome = "waiting" // another outcome follows
	over    outcome = "over"
	cleared outcome = "cleared" // the rule is gone, so the rest of it does not happen
)

func (r *Rules) match(ctx context.Context, _ rpc.None) (hits []State, _ error) {
	scope := trace.ScopeOf(ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	defer func() {
		if slices.ContainsFunc(hits, State.Spent) {
			r.announceLocked()
		}
	}()
	for _, after := range []bool{false, true} {
		for _, e := range r.entries {
			if e.onCall() && e.After == after && e.hit(scope) {
				if hits = append(hits, e.State); e.Error != "" {
					return hits, nil // the call never gets to later rules, so they keep their hits
				}
			}
		}
	}
	return hits, nil
}

func (r *Rules) strike(ctx context.Context, id int) iter.Seq[outcome] {
	return func(yield func(outcome) bool) {
		woken := make(chan outcome, 1)
		e := r.begin(trace.ScopeOf(ctx), id, woken)
		switch {
		case e == nil:
			yield(cleared)
			return
		case !e.waits():
			yield(over)
			return
		}
		defer func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			delete(e.waiters, woken)
		}()
		var timeUp <-chan time.Time
		if e.Delay > 0 {
			timeUp = time.After(time.Duration(e.Delay))
		}
		if !yield(waiting) {
			return
		}
		select {
		case result := <-woken:
			yield(result)
		case <-timeUp:
			yield(over)
		case <-ctx.Done():
		}
	}
}

// begin marks the fault under the lock, so whoever sees a hold in the trace can release it.
func (r *Rules) begin(scope trace.Scope, id int, woken chan outcome) *entry {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := r.findLocked(id)
	if e == nil {
		return nil
	}
	if e.waits() {
		e.waiters[woken] = true
	}
	r.mark(trace.Server, scope, e.State)
	return e
}

// ForSession says what to do to a session whose client asks for transport: spdy or websocket.
func (r *Rules) ForSession(scope trace.Scope, transport string) (sum stream.Interference) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.entries {
		if e.Refuse == transport && e.onSession() && e.hit(scope) {
			r.mark(trace.Streams, scope, e.State)
			return stream.Interference{Refuse: e.reason()}
		}
	}
	for _, e := range r.entries {
		if e.Refuse == "" && e.onSession() && e.hit(scope) {
			r.mark(trace.Streams, scope, e.State)
			sum.BytesPerSecond, sum.CutAfter = tighter(sum.BytesPerSecond, e.Throttle), tighter(sum.CutAfter, e.CutAfter)
		}
	}
	return sum
}

// tighter is min for limits, where 0 is none.
func tighter(a, b int64) int64 { return cmp.Or(min(a, b), max(a, b)) }

func (r *Rules) mark(from trace.Party, scope trace.Scope, s State) {
	r.trace.Publish(trace.Event{Kind: trace.Fault, From: from, To: trace.Client, Scope: scope, Text: fmt.Sprintf("fault %d: %v", s.ID, s.Rule)})
}

// reason is what the client is told.
func (s State) reason() string {
	return cmp.Or(s.Message, fmt.Sprintf("injected by crib fault %d", s.ID))
}
