package fault

import (
	"cmp"
	"context"

	"crib/internal/guard"
	"crib/lab/calls"
	"crib/lab/event"
	"crib/lab/trace"
)

// Act carries out a rule's action, which is the event in its "do", and returns when that is over. ctx has the
// trace.Scope of the call that triggered it.
type Act func(ctx context.Context, e event.Event) error

// dyingProcess is a kubelet or a CRI server that an action is killing.
//
// The kill takes some milliseconds, and a kubelet makes many calls at once. So from the moment that the rule hits,
// each call from or to this process is held until the process is dead. The calls of its replacement pass.
type dyingProcess struct {
	pid    int // 0 for none
	action *runningAction
}

// dying has those of one node. Each is kept until its replacement takes part in a call.
type dying struct{ kubelet, server dyingProcess }

func (r *Rules) dyingLocked(node string) *dying {
	if r.dying[node] == nil {
		r.dying[node] = new(dying)
	}
	return r.dying[node]
}

type runningAction struct {
	over   bool
	failed chan struct{} // closed if it fails
}

func (d dyingProcess) is(pid int) bool { return pid != 0 && pid == d.pid }

// replacedBy reports whether pid is the process that has replaced d, so that none of d's calls can be left. Until the
// action is over, a different pid could also be a late call from d's predecessor.
func (d dyingProcess) replacedBy(pid int) bool {
	return d.pid != 0 && d.action.over && pid != 0 && pid != d.pid
}

// ends reports whether the rule's event ends the process at either end of the call.
func (r Rule) ends(call Call) bool {
	return r.EndsKubelet() && call.Kubelet != 0 || r.Do.Row().EndsRuntime && call.Server != 0
}

// eventAt returns the rule's event for a call. Unless it names another, it is about that call's plugin or pod.
func (r Rule) eventAt(call trace.Scope) event.Event {
	e := r.Event
	if e.Do.Row().EndsDriver && calls.OfPlugin(r.Method) {
		e.Device = cmp.Or(e.Device, call.Plugin)
	}
	if e.Do.Row().IsRace() && calls.Named(r.Method).Subject != calls.Node {
		e.Of = cmp.Or(e.Of, call.PodName)
	}
	return e
}

// startActionLocked starts the rule's action. It runs here in the node, since it may kill the server that got the
// call.
func (r *Rules) startActionLocked(ctx context.Context, e *entry, call Call) (over <-chan struct{}) {
	action, scope := &runningAction{failed: make(chan struct{})}, trace.ScopeOf(ctx)
	on, what := r.dyingLocked(scope.Node), e.eventAt(scope)
	what.Node = scope.Node
	if e.EndsKubelet() && call.Kubelet != 0 {
		on.kubelet = dyingProcess{call.Kubelet, action}
	}
	if e.Do.Row().EndsRuntime && call.Server != 0 {
		on.server = dyingProcess{call.Server, action}
	}
	done := make(chan struct{})
	guard.Go(func() {
		defer close(done)
		err := guard.Run(func() error { return r.act(context.WithoutCancel(ctx), what) })
		r.mu.Lock()
		defer r.mu.Unlock()
		action.over = true
		if err != nil {
			r.failLocked(scope, e, string(e.Do)+": "+err.Error())
			r.cancelKillLocked(on, action)
			return
		}
		r.reachLocked(e, actionOver)
	})
	return done
}

// cancelKillLocked releases the calls that were held for an action that has failed, since their process lives on.
func (r *Rules) cancelKillLocked(on *dying, action *runningAction) {
	if on.kubelet.action == action {
		on.kubelet = dyingProcess{}
	}
	if on.server.action == action {
		on.server = dyingProcess{}
	}
	close(action.failed)
	r.updateFlagLocked()
}

// holdIfDyingLocked blocks a call from or to a dying process. It returns false once the call is cancelled, as it is
// when the process dies, and true if neither process is dying or the action has failed.
func (v *visit) holdIfDyingLocked() bool {
	on := v.dyingLocked(v.scope.Node)
	for {
		var action *runningAction
		switch {
		case on.kubelet.is(v.call.Kubelet):
			action = on.kubelet.action
		case on.server.is(v.call.Server):
			action = on.server.action
		default:
			return true
		}
		if !v.pauseLocked(action.failed, nil) {
			return false
		}
	}
}

// forgetReplacedLocked forgets a dying process once a call shows that it has been replaced. That may clear activeFlag,
// so that later calls need not ask the node.
func (r *Rules) forgetReplacedLocked(on *dying, call Call) {
	if on.kubelet.replacedBy(call.Kubelet) {
		on.kubelet = dyingProcess{}
		r.updateFlagLocked()
	}
	if on.server.replacedBy(call.Server) {
		on.server = dyingProcess{}
		r.updateFlagLocked()
	}
}
