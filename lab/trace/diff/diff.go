// Package diff finds where two traces of one scenario part, whatever their ids, times and polls.
// Read threads.go first, for what is compared, and then diff.go.
package diff

import (
	"cmp"
	"maps"
	"slices"
)

// How many steps are shown before and after the place where a thread parts.
const (
	stepsBefore = 3
	stepsAfter  = 6
)

// Parting is the first place at which one thread differs. A or B is empty if that run has no more of it.
type Parting struct {
	Subject
	Both []Step `json:"both"` // with A's times
	A    []Step `json:"a"`
	B    []Step `json:"b"`
}

// seconds is when the difference shows.
func (p Parting) seconds() float64 {
	firsts := slices.Concat(p.A[:min(len(p.A), 1)], p.B[:min(len(p.B), 1)])
	return slices.MinFunc(firsts, func(a, b Step) int { return cmp.Compare(a.Seconds, b.Seconds) }).Seconds
}

// IsEmpty reports whether the trace had nothing that Compare looks at.
func (r *Run) IsEmpty() bool { return len(r.threads) == 0 }

// Compare returns a Parting for each thread that differs, the earliest first.
func Compare(a, b *Run) []Parting {
	all := maps.Clone(a.threads)
	maps.Copy(all, b.threads)
	partings := []Parting{}
	for subject := range all {
		x, y := a.threads[subject], b.threads[subject]
		same := 0
		for same < len(x) && same < len(y) && x[same].Text == y[same].Text {
			same++
		}
		if same == len(x) && same == len(y) {
			continue
		}
		rest := func(steps []Step) []Step { return append([]Step{}, steps[same:min(len(steps), same+stepsAfter)]...) }
		both := append([]Step{}, x[max(0, same-stepsBefore):same]...)
		partings = append(partings, Parting{subject, both, rest(x), rest(y)})
	}
	slices.SortFunc(partings, func(p, q Parting) int {
		return cmp.Or(cmp.Compare(p.seconds(), q.seconds()), cmp.Compare(p.String(), q.String()))
	})
	return partings
}
