package scenario

import (
	"slices"

	"crib/lab/jq"
	"crib/lab/trace"
)

// Verdict is what a run has shown.
type Verdict string

const (
	Pass Verdict = "pass" // every expect and invariant held
	Fail Verdict = "fail" // one did not
	None Verdict = "none" // the run never got as far as to tell
)

// Results is the output of "crib test -o json". Fields may be added, but never changed.
type Results struct {
	Verdict   Verdict  `json:"verdict"`
	Versions  Versions `json:"versions"`
	Scenarios []Result `json:"scenarios"`
}

// Versions say what was tested.
type Versions struct {
	Crib      string `json:"crib"`
	Kubelet   string `json:"kubelet,omitempty"`
	APIServer string `json:"apiServer,omitempty"`
	Runtime   string `json:"runtime,omitempty"` // unless it is crib's own
	Kernel    string `json:"kernel"`
}

// Result is that of one file.
type Result struct {
	File    string  `json:"file"`
	Title   string  `json:"title,omitempty"`
	Link    string  `json:"link,omitempty"`
	Control bool    `json:"control,omitempty"`
	Verdict Verdict `json:"verdict"`

	Passed    int       `json:"passed"`
	Failed    int       `json:"failed"`
	NoVerdict int       `json:"noVerdict"`
	Runs      []Outcome `json:"runs"`
}

// Outcome is that of one run.
type Outcome struct {
	Verdict Verdict `json:"verdict"`
	Seconds float64 `json:"seconds"`
	// Jumped is how many seconds more have passed on the node.
	Jumped  float64     `json:"jumpedSeconds,omitempty"`
	Steps   []StepTaken `json:"steps,omitempty"`
	Problem *Problem    `json:"problem,omitempty"` // unless the verdict is Pass
	Kept    string      `json:"kept,omitempty"`    // the sandbox's name, after --keep
}

// StepTaken is a step that a run has begun. The first is the start of the node, which has no line.
type StepTaken struct {
	Line    int     `json:"line,omitempty"`
	Action  Action  `json:"action"`
	Summary string  `json:"summary"`
	At      float64 `json:"at"` // seconds of the node's time since the run began
}

// Problem says why a run did not pass.
type Problem struct {
	Line     int          `json:"line,omitempty"`
	Reason   string       `json:"reason"`
	Expected string       `json:"expected,omitempty"`
	LastSeen []jq.Operand `json:"lastSeen,omitempty"`
	Output   string       `json:"output,omitempty"` // the end of a command's

	// Cause is the same for runs that fail in the same way. It is empty if there is no verdict.
	Cause     string   `json:"cause,omitempty"`
	Missed    bool     `json:"missed,omitempty"` // there is no verdict because the fault at Line never hit
	Invariant string   `json:"invariant,omitempty"`
	Driver    string   `json:"driver,omitempty"` // that has broken the invariant, if the kubelet has not
	Breach    []string `json:"breach,omitempty"` // the events that break the invariant

	// The last that Kubernetes and the trace say of the step's pod, or of the node if there is no pod.
	Pod    string   `json:"pod,omitempty"`
	Events []string `json:"events,omitempty"`
	Calls  []string `json:"calls,omitempty"`
}

// Evidence is what a report needs besides the Outcome. It is not redacted yet.
type Evidence struct {
	Trace      []trace.Event
	KubeletLog string
	Secrets    []string // the values in the run's Secrets and environment variables
}

// Add counts a run.
func (r *Result) Add(run Outcome) {
	r.Runs = append(r.Runs, run)
	switch run.Verdict {
	case Pass:
		r.Passed++
	case Fail:
		r.Failed++
	default:
		r.NoVerdict++
	}
	r.Verdict = Worse(r.Verdict, run.Verdict)
}

// Worse sums two verdicts up. One failure shows the bug, whatever else has happened, but a pass takes every run.
func Worse(a, b Verdict) Verdict {
	order := []Verdict{Pass, None, Fail}
	if slices.Index(order, a) > slices.Index(order, b) {
		return a
	}
	return b
}
