// Package diff finds where two traces of one scenario first differ, ignoring ids, times and polls. Read threads.go
// first, for what is compared, and then diff.go.
package diff

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

// How many steps are shown before and after a difference.
const (
	stepsBefore = 3
	stepsAfter  = 6
)

// Difference is the first place at which one thread differs between two runs. A or B is empty if the thread ends there
// in that run.
type Difference struct {
	Subject
	Both []Step `json:"both"` // the steps before the difference, with A's times
	A    []Step `json:"a"`
	B    []Step `json:"b"`
}

// seconds returns the time of the earliest step that differs.
func (d Difference) seconds() float64 {
	first := math.Inf(1)
	for _, steps := range [][]Step{d.A, d.B} {
		if len(steps) > 0 {
			first = min(first, steps[0].Seconds)
		}
	}
	return first
}

// IsEmpty reports whether the trace had nothing that Compare looks at.
func (r *Run) IsEmpty() bool { return len(r.threads) == 0 }

// Compare returns a Difference for each thread that differs, the earliest first.
func Compare(a, b *Run) []Difference {
	withNodes := len(a.nodes) > 1 || len(b.nodes) > 1
	inA, inB := a.named(withNodes), b.named(withNodes)
	all := maps.Clone(inA)
	maps.Copy(all, inB)
	differences := []Difference{}
	for subject := range all {
		x, y := inA[subject], inB[subject]
		same := 0
		for same < len(x) && same < len(y) && x[same].Text == y[same].Text {
			same++
		}
		if same == len(x) && same == len(y) {
			continue
		}
		rest := func(steps []Step) []Step { return append([]Step{}, steps[same:min(len(steps), same+stepsAfter)]...) }
		both := append([]Step{}, x[max(0, same-stepsBefore):same]...)
		differences = append(differences, Difference{subject, both, rest(x), rest(y)})
	}
	slices.SortFunc(differences, func(p, q Difference) int {
		return cmp.Or(cmp.Compare(p.seconds(), q.seconds()), cmp.Compare(p.Of, q.Of), cmp.Compare(p.What, q.What))
	})
	return differences
}
