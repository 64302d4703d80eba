package diff

import (
	"cmp"
	"slices"
	"strings"

	"crib/internal/lazy"
	"crib/lab/calls"
	"crib/lab/trace"
)

// Subject names a thread: a part of a run in which things happen in a fixed order.
// Threads interleave in another way in each run, so each is compared on its own.
type Subject struct {
	Of   string `json:"of"`   // a node, a plugin or a pod
	What string `json:"what"` // such as "calls" or "phase"
}

func (s Subject) String() string { return s.Of + ", " + s.What }

// Step is an event, in words that leave out what differs from run to run.
type Step struct {
	Text    string  `json:"text"`
	Seconds float64 `json:"seconds"` // since the trace began
}

// thread is a Subject as one trace has it. A pod's has no node, since the scheduler may choose another in each run.
type thread struct{ node, plugin, pod, what string }

// Run is a trace, taken apart into threads.
type Run struct {
	threads map[thread][]Step
	pods    []string          // in the order that they appear
	nodeOf  map[string]string // where each of those first did
	nodes   map[string]bool
	first   trace.Event
	// Missed counts the events that the trace itself lacks.
	Missed int
}

// NewRun returns a Run to Add events to.
func NewRun() *Run {
	return &Run{threads: map[thread][]Step{}, nodeOf: map[string]string{}, nodes: map[string]bool{}}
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
	case e.From == trace.API: // how many changes go into one request depends on timing
		if e.Faulted {
			r.add(e, e.Method, text)
		}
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
	t := r.threadOf(e, what)
	steps := r.threads[t]
	repeats := len(steps) > 0 && steps[len(steps)-1].Text == text
	if !repeats || !e.IsFailure() && e.Kind != trace.Object && e.From != trace.API {
		r.threads[t] = append(steps, Step{text, e.Time.Sub(r.first.Time).Seconds()})
	}
}

func (r *Run) threadOf(e trace.Event, what string) thread {
	r.nodes[e.Node] = true
	switch {
	case e.Kind == trace.Node: // it is not about the pod or the plugin of the call that set it off
		return thread{node: e.Node, what: what}
	case e.Plugin != "" || e.PodName == "":
		return thread{node: e.Node, plugin: e.Plugin, what: what}
	}
	pod := strings.TrimPrefix(e.Namespace+"/"+e.PodName, "/")
	if _, isKnown := r.nodeOf[pod]; !isKnown {
		r.pods, r.nodeOf[pod] = append(r.pods, pod), e.Node
	}
	return thread{pod: pod, what: what}
}
