package runner

import (
	"context"
	"fmt"
	"slices"
	"time"

	"crib/internal/rpc"
	"crib/lab/fault"
	"crib/lab/scenario"
	"crib/lab/scenario/judge"
)

// A search adds its upsets to a scenario whose author did not reckon with them. So the steps make allowances:
//
//   - After an upset that deletes, edits or evicts a pod, a condition may never hold. The invariants alone judge then.
//   - While one holds a call until the kubelet gives up, a condition cannot be expected to hold yet.
//   - The run goes on until each is over, since the kubelet's recovery is what is tested.

const (
	// afterChange is how long each step still gets, once an upset has changed the pods.
	afterChange = 5 * time.Second
	// longestUpset outlasts the kubelet's longest timeout, which is 4 minutes for RunPodSandbox.
	longestUpset = 5 * time.Minute
)

// upset follows one rule with "upset: true".
type upset struct {
	fault.State
	acted, over chan struct{} // are closed in that order, once the rule has hit
}

// followUpset works in the background, until the sandbox stops.
func (r *run) followUpset(ctx context.Context, rule fault.State) {
	u := upset{rule, make(chan struct{}), make(chan struct{})}
	r.upsets = append(r.upsets, u)
	go func() {
		defer close(u.over)
		_, err := fault.Wait.Do(ctx, r.node, fault.WaitRequest{Rules: []fault.Ref{rule.Ref()}, Hits: 1})
		if close(u.acted); err != nil {
			return // faultOutcomes reports it
		}
		time.Sleep(time.Duration(rule.DownFor))
		for rule.Hold && r.stateOf(ctx, u).Waiting > 0 {
			time.Sleep(commandInterval)
		}
	}()
}

func (r *run) stateOf(ctx context.Context, u upset) fault.State {
	ctx, cancel := context.WithTimeout(ctx, gatherTimeout)
	defer cancel()
	states, _ := fault.ListUpsets.Do(ctx, r.node, rpc.None{}) // a step may have stopped the sandbox
	if i := slices.IndexFunc(states, func(s fault.State) bool { return s.ID == u.ID }); i >= 0 {
		return states[i]
	}
	return fault.State{}
}

// hasUpset reports whether a rule of some kind has hit.
func (r *run) hasUpset(ctx context.Context, is func(upset) bool) bool {
	return slices.ContainsFunc(r.upsets, func(u upset) bool { return is(u) && r.stateOf(ctx, u).Hits > 0 })
}

func (u upset) changesPods() bool { return u.Do.Row().ChangesPods() }
func (u upset) holds() bool       { return u.Hold }

// takeDespiteUpsets is take. isVoid says that the step has gone wrong, but that an upset excuses that.
func (r *run) takeDespiteUpsets(ctx context.Context, step scenario.Step) (ruling judge.Ruling, isVoid bool) {
	stepCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, u := range r.upsets {
		if u.changesPods() && step.Action != scenario.Do { // an event that is cut short could leave the node down
			go u.cutShort(stepCtx, cancel)
		}
	}
	ruling = r.take(stepCtx, step)
	if ruling.Verdict != scenario.Pass && ruling.Look.Answer == judge.DoesNotHold && r.hasUpset(ctx, upset.holds) {
		if err := r.awaitUpsets(ctx); err != nil {
			return rulingOn(err), false
		}
		ruling = r.take(stepCtx, step)
	}
	return ruling, ruling.Verdict != scenario.Pass && ctx.Err() == nil && r.hasUpset(ctx, upset.changesPods)
}

func (u upset) cutShort(step context.Context, cancel func()) {
	select {
	case <-u.acted:
		defer time.AfterFunc(afterChange, cancel).Stop()
		<-step.Done()
	case <-step.Done():
	}
}

// awaitUpsets returns once each upset that has hit is over.
func (r *run) awaitUpsets(ctx context.Context) error {
	limit := time.After(longestUpset)
	for _, u := range r.upsets {
		if r.stateOf(ctx, u).Hits == 0 {
			continue
		}
		select {
		case <-u.over:
		case <-limit:
			return fmt.Errorf("the upset is not over after %v: %v", longestUpset, u.Rule)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
