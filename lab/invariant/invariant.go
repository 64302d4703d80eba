// Package invariant holds a run of a kubelet against the promises of Kubernetes' documentation.
// It reads only a History, so it starts nothing and waits for nothing.
//
// Read invariant.go first, then history.go. The checks are in lifecycle.go, status.go and resources.go.
package invariant

import (
	"slices"

	"crib/lab/trace"
)

// Invariant is a promise that holds whatever the pods are.
type Invariant struct {
	Name    string
	Promise string
	// An Eventual one may be broken for a while, as long as the kubelet is still at work.
	Eventual bool
	check    func(*replay) *Breach
}

// All has the invariants, those that are broken for good first.
// docs/explore.md gives the source and the limits of each.
var All = []Invariant{
	{"no-panic", "the kubelet does not crash by itself", false, noPanic},
	{"init-order", "in each sandbox, init containers succeed in order before an app container starts", false, initOrder},
	{"one-instance", "no two instances of a container run at once", false, oneInstance},
	{"restart-policy", "no container is started again against its restart policy", false, restartPolicy},
	{"monotonic", "a restart count never falls, and a finished pod never leaves its phase", false, monotonic},
	{"exclusive", "no device or exclusive CPU is held twice", false, exclusive},
	{"grace", "a deleted pod's containers get their preStop hook and their grace period", false, grace},
	{"converges", "once things are quiet, the status agrees with the runtime, and what should run does", true, converges},
	{"no-leak", "a deleted pod leaves no running container, sandbox, volume or exclusive CPU", true, noLeak},
}

// Names returns the name of each invariant.
func Names() (names []string) {
	for _, invariant := range All {
		names = append(names, invariant.Name)
	}
	return names
}

// Breach is a broken promise.
type Breach struct {
	Invariant
	// How names no pod or container, so that breaches of one cause have the same.
	How            string
	Pod, Container string
	Events         []trace.Event // that show it
}

func (b *Breach) Error() string {
	text := b.Name + " is broken: " + b.How
	switch {
	case b.Container != "":
		text += " (" + b.Pod + "/" + b.Container + ")"
	case b.Pod != "":
		text += " (" + b.Pod + ")"
	}
	return text
}

// Check returns the first breach of a named invariant, or nil.
func Check(names []string, history History) *Breach {
	r := newReplay(history)
	for _, invariant := range All {
		if !slices.Contains(names, invariant.Name) {
			continue
		}
		if breach := invariant.check(r); breach != nil {
			breach.Invariant = invariant
			return breach
		}
	}
	return nil
}
