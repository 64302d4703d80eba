package trace

import (
	"maps"
	"slices"

	"crib/lab/calls"
)

// maxOpenCalls bounds openCalls. A call whose reply was dropped from a full queue would otherwise stay in it for ever.
const maxOpenCalls = 4096

// openCalls are those that have no reply yet, by number.
type openCalls map[uint64]openCall

type openCall struct {
	Scope
	faulted bool
}

// note tracks a call from its request to its reply. It sets Faulted on the reply if a rule has hit the call, so that
// no view hides that reply among the polls.
func (open *openCalls) note(e *Event) {
	if *open == nil {
		*open = openCalls{}
	}
	call, isOpen := (*open)[e.Call]
	switch {
	case e.Kind == Call && e.Call != 0 && len(*open) < maxOpenCalls:
		(*open)[e.Call] = openCall{Scope: e.Scope}
	case e.Kind == Fault && isOpen:
		(*open)[e.Call] = openCall{call.Scope, true}
	case e.Kind == Step && e.Action == Unanswered:
		delete(*open, e.Call)
	case e.Kind == Reply:
		delete(*open, e.Call)
		e.Faulted, e.Polling = call.faulted, e.Polling && !call.faulted
	}
}

// AbandonCalls publishes an Unanswered step for each open call of the CRI server. The node calls it when that server
// has ended.
func (h *Hub) AbandonCalls() {
	var abandoned []Scope
	h.mu.Lock()
	for _, number := range slices.Sorted(maps.Keys(h.open)) {
		if call := h.open[number]; call.Plugin == "" && !calls.IsRequest(call.Method) && call.Node == h.Node {
			abandoned = append(abandoned, call.Scope)
			delete(h.open, number)
		}
	}
	h.mu.Unlock()
	for _, scope := range abandoned {
		h.Publish(Event{
			Kind: Step, From: Server, To: Client, Scope: scope, Action: Unanswered, Failed: true,
			Text: scope.Method + " has no reply on record: the CRI server ended",
		})
	}
}
