package explore

import (
	"slices"

	"crib/lab/scenario"
)

// Result covers all the trials in the folder, also those of earlier searches and of other shards.
type Result struct {
	Trials   []Trial
	Left     int // single upsets that are still to be tried
	Findings []Finding
}

// Verdict returns the search's verdict. It is None if no failure could be repeated, or if most trials have shown
// nothing.
func (r Result) Verdict() scenario.Verdict {
	switch {
	case slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.File != "" }):
		return scenario.Fail
	case len(r.Findings) > 0 || !r.MostPassed():
		return scenario.None
	}
	return scenario.Pass
}

// MostPassed reports whether most trials passed. It does not count a pair whose call never came, since the calls of a
// recovery vary from run to run.
func (r Result) MostPassed() bool {
	var passed, others int
	for _, trial := range r.Trials {
		switch {
		case trial.Verdict == scenario.Pass:
			passed++
		case trial.Verdict != Missed || len(trial.Upsets) == 1:
			others++
		}
	}
	return passed > others
}

// WithoutVerdict groups the trials that had none by the step at which they stopped.
func (r Result) WithoutVerdict() (groups [][]Trial) {
	for _, trial := range r.Trials {
		if trial.Verdict != scenario.None {
			continue
		}
		i := slices.IndexFunc(groups, func(group []Trial) bool { return group[0].Step == trial.Step })
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], trial)
	}
	return groups
}
