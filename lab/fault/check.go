package fault

import (
	"cmp"
	"errors"
	"fmt"

	"crib/lab/calls"
	"crib/lab/event"
	"crib/lab/trace"
)

// Check refuses a rule that contradicts itself, or has a part that could never take effect.
func (r Rule) Check() error {
	if err := calls.Check(r.Method); err != nil {
		return err
	}
	if problem := cmp.Or(r.wrongEffect(), r.contradiction(), r.wrongTarget()); problem != "" {
		return errors.New(r.Method + ": " + problem)
	}
	if r.Do != "" {
		if err := r.eventAt(trace.Scope{Plugin: "any", PodName: "any"}).Check(); err != nil {
			return fmt.Errorf("%s: %w", r.Method, err)
		}
	}
	if r.Edit == "" {
		return nil
	}
	if err := r.tryEdit(); err != nil {
		return fmt.Errorf("%s: edit: %w", r.Method, err)
	}
	return nil
}

// wrongEffect says which of the rule's effects its method does not allow, or returns "".
func (r Rule) wrongEffect() string {
	reply := calls.Named(r.Method).Reply
	switch {
	case !r.onCall() && !r.OnSession():
		return "the rule does nothing: give it error, delay, hold, do, edit, drop, " +
			"not-ready, refuse, throttle or cut-after"
	case r.OnSession() && reply != calls.Session:
		return "refuse, throttle and cut-after are for Exec, Attach and PortForward, which have sessions"
	case calls.IsRequest(r.Method) && (r.Edit != "" || r.Drop || r.Each):
		return "edit, drop and each are not for the API server; a rule on a watch hits its start"
	case r.NotReady != "" && r.Method != "Status":
		return "not-ready is only for Status"
	case r.Drop && reply != calls.Stream:
		return "drop is for the messages of a streamed call; to lose this one's reply, use after with error or hold"
	case r.Each && reply != calls.Stream:
		return "each is for the messages of a streamed call, and this one has one reply"
	case r.After && reply == calls.Stream && !r.onMessages():
		return "this method streams many replies, so after needs each"
	}
	return ""
}

func (r Rule) contradiction() string {
	switch {
	case r.OnSession() && r.onCall():
		return "error, delay, hold, do and edit act on the call, " +
			"and refuse, throttle and cut-after on its session: make two rules"
	case r.Refuse != "" && (r.Throttle > 0 || r.CutAfter > 0):
		return "a refused session has no bytes to throttle or cut: make two rules"
	case r.Error != "" && (r.NotReady != "" || r.Edit != "" || r.Drop):
		return "not-ready, edit and drop act on the reply, and with error there is none"
	case r.Drop && (r.Edit != "" || r.After):
		return "a dropped message is never sent, so it takes neither edit nor after"
	case r.Hold && r.Delay > 0:
		return "use hold or delay, not both"
	case r.After && r.Error == "" && r.Do == "" && !r.waits():
		return "after needs error, delay, hold or do"
	case r.After && r.Edit != "" && r.onMessages():
		return "with after, the message has been sent before edit could change it: make two rules"
	case r.Do == "" && r.Event != event.Event{Node: r.Node}:
		return "down-for, grace, by, device, index, component and of need do"
	case r.Message != "" && r.Error == "" && r.NotReady == "" && r.Refuse == "":
		return "message needs error, not-ready or refuse"
	case r.Seed != nil && r.Rate == 0:
		return "seed needs rate"
	}
	return ""
}

// wrongTarget says which of the rule's patterns could never match.
func (r Rule) wrongTarget() string {
	subject, hasImage := calls.Named(r.Method).Subject, calls.NamesImage(r.Method)
	if r.Method == calls.Events {
		if !r.onMessages() && r.Pod+r.Container+r.Image != "" {
			return "pod, container and image match the events and not the call, so they need each"
		}
		subject, hasImage = calls.Container, true
	}
	switch {
	case r.Pod != "" && subject == calls.Node:
		return "the call is not about one pod, so pod would never match"
	case r.Container != "" && subject != calls.Container:
		return "the call is not about one container, so container would never match"
	case r.Image != "" && !hasImage:
		return "the call is not about one image or container, so image would never match"
	case r.Plugin != "" && !calls.OfPlugin(r.Method):
		return "the call is not for a plugin, so plugin would never match"
	}
	return ""
}
