package fault

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"crib/internal/rpc"
	"crib/lab/trace"
)

// The calls that a server makes to the node. Each carries the trace.Scope of a gRPC call in its context.
const (
	// applyBefore finds the rules that hit a call, and applies those that act before its handler runs.
	applyBefore rpc.Feed[Call, decision] = "FaultBefore"
	// applyAfter applies the rules with After, once the handler has run.
	applyAfter rpc.Feed[afterWork, decision] = "FaultAfter"
	// reportEdit tells the node whether a rule's filter worked. The server runs filters, but the node keeps the rule's
	// state.
	reportEdit rpc.Call[editResult, rpc.None] = "FaultEdited"
)

// decision is the node's answer to a server. One that is not Final says only that the call has begun to wait.
type decision struct {
	Final   bool
	Applied []State // the server must still return their errors, and make their edits
	After   []int   // the ids of the rules to pass to applyAfter
}

type afterWork struct {
	Call
	IDs []int
}

type editResult struct {
	ID      int
	Problem string // empty if the edit was made
}

// visit is the state of one call while the rules are applied to it. It holds Rules.mu except while the call waits. So
// no other call can come between a hit and the start of its action, and a hold that is in the trace can already be
// released.
type visit struct {
	*Rules
	ctx   context.Context
	scope trace.Scope
	call  Call
	yield func(decision) bool
}

func (r *Rules) applyBefore(ctx context.Context, call Call) iter.Seq[decision] {
	return r.visit(ctx, call, (*visit).matchLocked)
}

func (r *Rules) applyAfter(ctx context.Context, request afterWork) iter.Seq[decision] {
	return r.visit(ctx, request.Call, func(*visit) ([]*entry, []int) {
		unwanted := func(e *entry) bool { return !slices.Contains(request.IDs, e.ID) }
		return slices.DeleteFunc(slices.Clone(r.entries), unwanted), nil
	})
}

// visit applies the rules that choose returns first, and leaves those that it returns second to applyAfter.
func (r *Rules) visit(ctx context.Context, call Call, choose func(*visit) ([]*entry, []int)) iter.Seq[decision] {
	return func(yield func(decision) bool) {
		v := &visit{r, ctx, trace.ScopeOf(ctx), call, yield}
		if result := v.run(choose); result.Final {
			yield(result)
		}
	}
}

// run applies the rules. It returns a zero decision if the server hangs up while the call waits.
func (v *visit) run(choose func(*visit) (now []*entry, after []int)) decision {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.forgetReplacedLocked(v.dyingLocked(v.scope.Node), v.call)
	if !v.holdIfDyingLocked() {
		return decision{}
	}
	now, after := choose(v)
	if slices.ContainsFunc(now, (*entry).Spent) || len(after) > 0 {
		v.updateFlagLocked()
	}
	result := decision{Final: true, After: after}
	for _, e := range now {
		if !e.removed && !v.applyLocked(e) {
			return decision{}
		}
		if !e.removed {
			result.Applied = append(result.Applied, e.State)
		}
	}
	return result
}

// matchLocked counts a hit for each rule that matches, and divides those into the ones before the handler and after
// it.
func (v *visit) matchLocked() (before []*entry, after []int) {
	isMessage := v.call.Message != ""
	for _, late := range []bool{false, true} {
		for _, e := range v.entries {
			if !e.onCall() || e.After != late || e.onMessages() != isMessage || !e.tryHit(v.scope) {
				continue
			}
			if late {
				after = append(after, e.ID)
			} else {
				before = append(before, e)
			}
			if e.Error != "" || e.Drop || e.ends(v.call) {
				return before, after // the call gets no further, so later rules must not count it
			}
		}
	}
	return before, after
}

// applyLocked traces a hit, and carries out its delay, hold and action. It returns false if the call is cancelled
// meanwhile.
func (v *visit) applyLocked(e *entry) bool {
	text := e.String()
	if v.call.Message != "" {
		text += " (" + v.call.Message + ")"
	}
	v.publish(trace.Server, v.scope, e, text)
	v.reachLocked(e, hitBegun)
	if e.waits() && !v.delayOrHoldLocked(e) {
		return false
	}
	if e.Do == "" || e.removed {
		return true
	}
	over := v.startActionLocked(v.ctx, e, v.call)
	if e.Do.Row().NeedsCalls {
		return true
	}
	return v.pauseLocked(over, nil) && v.holdIfDyingLocked()
}

func (v *visit) delayOrHoldLocked(e *entry) bool {
	wake := make(chan struct{})
	e.waiters[wake] = true
	var delayOver <-chan time.Time
	if e.Delay > 0 {
		delayOver = time.After(time.Duration(e.Delay))
	}
	present := v.pauseLocked(wake, delayOver)
	delete(e.waiters, wake)
	return present && v.holdIfDyingLocked()
}

// pauseLocked releases the lock until either channel is ready. It returns false if the call is cancelled meanwhile.
func (v *visit) pauseLocked(until <-chan struct{}, timeout <-chan time.Time) bool {
	v.mu.Unlock()
	defer v.mu.Lock()
	if !v.yield(decision{}) {
		return false
	}
	select {
	case <-until:
	case <-timeout:
	case <-v.ctx.Done():
	}
	return v.ctx.Err() == nil
}

func (r *Rules) reportEdit(ctx context.Context, result editResult) (rpc.None, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch e := r.findLocked(result.ID); {
	case e == nil: // it has been cleared meanwhile
	case result.Problem != "":
		r.failLocked(trace.ScopeOf(ctx), e, "edit: "+result.Problem)
	default:
		r.reachLocked(e, replyEdited)
	}
	return rpc.None{}, nil
}

const failedPrefix = "failed: "

// ProblemIn returns the State.Problem that a rule's trace event reports, or "".
func ProblemIn(e trace.Event) (problem string) {
	if e.Failed {
		_, problem, _ = strings.Cut(e.Text, failedPrefix)
	}
	return problem
}

func (r *Rules) failLocked(scope trace.Scope, e *entry, text string) {
	e.Problem = text
	failure := eventOf(trace.Server, scope, e, failedPrefix+text)
	failure.Failed = true
	r.trace.Publish(failure)
	r.announceLocked()
}

func (r *Rules) publish(from trace.Party, scope trace.Scope, e *entry, text string) {
	r.trace.Publish(eventOf(from, scope, e, text))
}

func eventOf(from trace.Party, scope trace.Scope, e *entry, text string) trace.Event {
	return trace.Event{
		Kind: trace.Fault, From: from, To: trace.Client, Scope: scope, Rule: e.ID, RuleName: e.Name,
		Text: fmt.Sprintf("fault %d: %s", e.ID, text),
	}
}

// reason is what the client is told.
func (s State) reason() string {
	return cmp.Or(s.Message, fmt.Sprintf("injected by crib fault %d", s.ID))
}
