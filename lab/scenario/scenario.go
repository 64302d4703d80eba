// Package scenario is the file that "crib test" runs: a node, steps to take on it, and what a
// correct Kubernetes does then. docs/scenarios.md describes the format.
//
// Package runner takes the steps, and package report writes the results down. Read scenario.go first, then parse.go.
package scenario

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"crib/lab/event"
	"crib/lab/fault"
	"crib/lab/jq"
	"crib/lab/objects"
	"crib/lab/spec"
)

// Version is that of the format. Keys may be added within a version, but never changed.
const Version = 1

// How long a step may take, unless it says otherwise.
const (
	DefaultWithin  = time.Minute
	DefaultTimeout = 5 * time.Minute
)

// Starter is a scenario for a user to begin with.
//
//go:embed starter.yaml
var Starter string

// Scenario is a file that has been checked.
type Scenario struct {
	Path   string
	Source string

	Title, Link string
	Cluster     bool // else the kubelet runs alone, on static pods
	RuntimeOnly bool // there is not even a kubelet, which only a lesson can ask for
	spec.Spec
	Needs []string // of the host, without which there is no verdict
	Steps []Step

	Images  []string // the archives to load
	Applied []string // the files from which the steps have their Objects

	Invariants     []string // to check after the steps
	InvariantsLine int
}

// Cgroup is the Need of a scenario that is about limits.
const Cgroup = "cgroup"

var allNeeds = []string{Cgroup}

// Action is the key that says what a step does.
type Action string

const (
	Apply   Action = "apply"
	Do      Action = "do"
	Fault   Action = "fault"
	Release Action = "release"
	Clear   Action = "clear"
	Run     Action = "run"
	Wait    Action = "wait"
	Expect  Action = "expect"
	// Start is no key. It stands for the start of the node, among the steps that a run has taken.
	Start Action = "start"
)

// Step has the fields that its Action needs.
type Step struct {
	Line   int
	Action Action
	Name   string
	// A control run leaves out each Trigger step, and is the only run that takes a Control step.
	Trigger, Control bool

	Objects   []Object
	Static    bool // the Objects are static pods
	Event     event.Event
	RuleName  string // of an earlier step's Rule, to Release or Clear
	Rule      fault.Rule
	Optional  bool // the Rule need not hit
	Upset     bool // a search has added the Rule: see fault.AddUpset
	Command   string
	Timeout   time.Duration
	Condition Condition
}

// Object is a Kubernetes manifest.
type Object struct {
	objects.Header
	JSON json.RawMessage
}

// Condition is about an Object, the Trace, a Command or a Fault.
type Condition struct {
	Object  objects.Ref
	Trace   bool
	Filter  jq.Filter // on the object or the trace
	Command string
	Fault   string // the name of a rule, which must have taken effect Hits times
	Hits    int

	// The condition must come to hold Within that time. Then it must go on holding
	// through the step During, a Run or a Do, and For that long afterwards.
	Within, For time.Duration
	During      *Step
}

// IsPod reports whether ref is to pods, by any name that kubectl has for them.
func IsPod(ref objects.Ref) bool {
	return slices.Contains([]string{"pod", "pods", "po"}, strings.ToLower(ref.Kind))
}

// StepsOf returns the steps of the scenario itself, or of its control.
func (s *Scenario) StepsOf(control bool) []Step {
	return slices.DeleteFunc(slices.Clone(s.Steps), func(step Step) bool {
		return control && step.Trigger || !control && step.Control
	})
}

// HasControl reports whether a control run would differ from the scenario.
func (s *Scenario) HasControl() bool {
	return slices.ContainsFunc(s.Steps, func(step Step) bool { return step.Trigger })
}

// Mentions reports whether some command of the scenario has the word in it.
func (s *Scenario) Mentions(word string) bool {
	return slices.ContainsFunc(s.Steps, func(step Step) bool {
		during := cmp.Or(step.Condition.During, &Step{})
		return strings.Contains(step.Command+" "+step.Condition.Command+" "+during.Command, word)
	})
}

// FastForwards reports whether a step, a fault or a command may ask for that event.
func (s *Scenario) FastForwards() bool {
	return s.Mentions(string(event.FastForward)) || slices.ContainsFunc(s.Steps, func(step Step) bool {
		during := cmp.Or(step.Condition.During, &Step{})
		return slices.Contains([]event.Name{step.Event.Do, during.Event.Do, step.Rule.Do}, event.FastForward)
	})
}

// OnlyLooks reports whether the step cannot change anything, which a command always may.
func (s Step) OnlyLooks() bool {
	return (s.Action == Wait || s.Action == Expect) && s.Condition.Command == "" && s.Condition.During == nil
}

// Summary says what the step does, on one line and without its Action.
func (s Step) Summary() string {
	var text string
	switch s.Action {
	case Apply:
		var names []string
		for _, object := range s.Objects {
			names = append(names, strings.ToLower(object.Kind)+"/"+object.Metadata.Name)
		}
		text = strings.Join(names, " ")
	case Do:
		text = s.Event.String()
	case Fault:
		text = s.Rule.String()
	case Release, Clear:
		text = s.RuleName
	case Run:
		text = s.Command
	default:
		text = s.Condition.String()
	}
	first, _, more := strings.Cut(strings.TrimSpace(cmp.Or(s.Name, text)), "\n")
	if more {
		first += " ..."
	}
	return first
}

func (c Condition) String() string {
	text := strings.TrimSpace(c.Command)
	switch {
	case c.Fault != "":
		text = "fault " + c.Fault
	case c.Trace:
		text = "trace: " + c.Filter.String()
	case c.Command == "":
		text = fmt.Sprintf("%v: %v", c.Object, c.Filter)
	}
	if c.During != nil {
		text += ", during " + strings.TrimSpace(cmp.Or(c.During.Command, c.During.Event.String()))
	}
	if c.For > 0 {
		text += fmt.Sprint(", for ", c.For)
	}
	return text
}
