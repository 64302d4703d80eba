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

// The calls that the CRI server makes to the node. Each carries the trace.Scope of the CRI call in its context.
const (
	// match returns the rules that hit a CRI call, and counts the hits.
	match rpc.Call[rpc.None, []State] = "FaultMatch"
	// trigger records one of those rules in the trace, and ends when its delay or hold is over.
	trigger rpc.Feed[int, outcome] = "FaultTrigger"
)

// outcome is what trigger tells the server.
type outcome string

const (
	waiting outcome = "waiting" // another outcome follows
	done    outcome = "done"    // the wait is over, or the rule has none
	cleared outcome = "cleared" // the rule was removed, so its error or not-ready does not apply
)

func (r *Rules) match(ctx context.Context, _ rpc.None) (hits []State, _ error) {
	scope := trace.ScopeOf(ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	defer func() {
		if slices.ContainsFunc(hits, State.Spent) {
			r.updateFlagLocked()
		}
	}()
	for _, after := range []bool{false, true} {
		for _, e := range r.entries {
			if e.onCall() && e.After == after && e.tryHit(scope) {
				hits = append(hits, e.State)
				if e.Error != "" {
					return hits, nil // the call fails here, so later rules must not count it
				}
			}
		}
	}
	return hits, nil
}

func (r *Rules) trigger(ctx context.Context, id int) iter.Seq[outcome] {
	return func(yield func(outcome) bool) {
		wake := make(chan outcome, 1)
		e := r.begin(trace.ScopeOf(ctx), id, wake)
		switch {
		case e == nil:
			yield(cleared)
			return
		case !e.waits():
			yield(done)
			return
		}
		defer func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			delete(e.waiters, wake)
		}()
		var delayOver <-chan time.Time
		if e.Delay > 0 {
			delayOver = time.After(time.Duration(e.Delay))
		}
		if !yield(waiting) {
			return
		}
		select {
		case result := <-wake:
			yield(result)
		case <-delayOver:
			yield(done)
		case <-ctx.Done():
		}
	}
}

// begin registers a waiting call and publishes the fault under one lock, so whoever
// sees a hold in the trace can release it. It returns nil if the rule is gone.
func (r *Rules) begin(scope trace.Scope, id int, wake chan outcome) *entry {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := r.findLocked(id)
	if e == nil {
		return nil
	}
	if e.waits() {
		e.waiters[wake] = true
	}
	r.publish(trace.Server, scope, e.State)
	return e
}

// ForSession says what to do to a session whose client asks for transport: spdy or websocket.
func (r *Rules) ForSession(scope trace.Scope, transport string) (combined stream.Interference) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.entries {
		if e.Refuse == transport && e.onSession() && e.tryHit(scope) {
			r.publish(trace.Streams, scope, e.State)
			return stream.Interference{Refuse: e.reason()}
		}
	}
	for _, e := range r.entries {
		if e.Refuse == "" && e.onSession() && e.tryHit(scope) {
			r.publish(trace.Streams, scope, e.State)
			combined.BytesPerSecond = minLimit(combined.BytesPerSecond, e.Throttle)
			combined.CutAfter = minLimit(combined.CutAfter, e.CutAfter)
		}
	}
	return combined
}

// minLimit returns the lower of two limits, where 0 means no limit.
func minLimit(a, b int64) int64 {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

func (r *Rules) publish(from trace.Party, scope trace.Scope, s State) {
	text := fmt.Sprintf("fault %d: %v", s.ID, s.Rule)
	r.trace.Publish(trace.Event{Kind: trace.Fault, From: from, To: trace.Client, Scope: scope, Text: text})
}

// reason is what the client is told.
func (s State) reason() string {
	return cmp.Or(s.Message, fmt.Sprintf("injected by crib fault %d", s.ID))
}
