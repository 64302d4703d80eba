package diff

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"crib/internal/lazy"
	"crib/lab/calls"
	"crib/lab/trace"
)

// Subject names a thread: a part of a run in which things happen in a fixed order.
// Threads interleave in another way in each run, so each is compared on its own.
type Subject struct {
	Of   string `json:"of"`   // "the node", a plugin or a pod
	What string `json:"what"` // such as "calls" or "phase"
}

func (s Subject) String() string { return s.Of + ", " + s.What }

// Step is an event, in words that leave out what differs from run to run.
type Step struct {
	Text    string  `json:"text"`
	Seconds float64 `json:"seconds"` // since the trace began
}

// Run is a trace, taken apart into threads.
type Run struct {
	threads    map[Subject][]Step
	pods       map[string]string // what each pod is called here
	stemCounts map[string]int    // how many pods have each name, without its random ending
	first      trace.Event
	// Missed counts the events that the trace itself lacks.
	Missed int
}

// NewRun returns a Run to Add events to.
func NewRun() *Run {
	return &Run{threads: map[Subject][]Step{}, pods: map[string]string{}, stemCounts: map[string]int{}}
}

// Add takes the next event.
func (r *Run) Add(e trace.Event) {
	if r.first.Kind == "" {
		r.first = e
	}
	r.Missed += e.Missed
	switch {
	case e.Kind == trace.Node:
		r.add(e, "events", e.Action)
	case e.Kind == trace.Process && e.Failed:
		r.add(e, "crashes", e.Text)
	case e.Kind == trace.Reply && !e.IsRoutine() && !e.Probe && (!calls.IsQuery(e.Method) || e.Faulted):
		r.addReply(e)
	case e.Kind == trace.Step && e.Method == "StartContainer" && e.From == trace.Container:
		r.add(e, "exits of "+e.ContainerName, strings.TrimPrefix(e.Text, "exit seen: "))
	case e.Kind == trace.Object:
		r.addObject(e)
	}
}

func (r *Run) addReply(e trace.Event) {
	text := strings.TrimSpace(e.Method + " " + e.ContainerName)
	if e.IsFailure() {
		text += " failed: " + e.Code
	}
	switch {
	case e.Method == "StopContainer": // a pod's containers are stopped side by side
		r.add(e, "stops of "+e.ContainerName, text)
	case slices.Contains([]string{"RemoveContainer", "RemovePodSandbox", "StopPodSandbox"}, e.Method) && !e.IsFailure():
		// Ignore these: the kubelet's garbage collector makes them at times that vary.
	default:
		r.add(e, "calls", text)
	}
}

// stableFields matches the fields of a status that are worth comparing. The others may change back before the kubelet
// reports them.
var stableFields = lazy.Regexp(`^(phase|reason|Ready|Initialized|\w+Pressure|.*\.restartCount)$`)

func (r *Run) addObject(e trace.Event) {
	if e.Action == trace.Added || e.Action == trace.Deleted {
		r.add(e, "in the API", e.Action)
	}
	for _, change := range e.Changes {
		value, _, _ := strings.Cut(change.To, " (") // without a condition's reason
		isFirst := change.From == "" && (value == "False" || value == "0")
		if stableFields().MatchString(change.Field) && !isFirst {
			r.add(e, change.Field, cmp.Or(value, "none"))
		}
	}
}

// add appends a step to a thread. It drops a failure that repeats the step before, since the number of retries depends
// on timing.
func (r *Run) add(e trace.Event, what, text string) {
	subject := Subject{cmp.Or(e.Plugin, r.pod(e), "the node"), what}
	if e.Kind == trace.Node {
		subject.Of = "the node" // and not the pod of the call that set it off
	}
	steps := r.threads[subject]
	repeats := len(steps) > 0 && steps[len(steps)-1].Text == text
	if !repeats || !e.IsFailure() && e.Kind != trace.Object {
		r.threads[subject] = append(steps, Step{text, e.Time.Sub(r.first.Time).Seconds()})
	}
}

// pod returns a name for the event's pod that is the same in each run. Pods with generated names are numbered as they
// appear.
func (r *Run) pod(e trace.Event) string {
	if e.PodName == "" {
		return ""
	}
	name := "pod " + strings.TrimPrefix(e.Namespace+"/"+e.PodName, "/")
	stem := trace.RandomEnding().ReplaceAllString(name, "")
	if stem == name {
		return name
	}
	if r.pods[name] == "" {
		r.stemCounts[stem]++
		r.pods[name] = fmt.Sprintf("%s-#%d", stem, r.stemCounts[stem])
	}
	return r.pods[name]
}
