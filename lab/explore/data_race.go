package explore

import (
	"context"
	"slices"
	"strings"

	"crib/lab/invariant"
	"crib/lab/scenario"
)

// A data race is a finding, but fails no trial. One that is in every run would otherwise hide all else, and no control
// could pass. It needs none: the detector reports only accesses that it has seen.

const dataRacePrefix = invariant.NoRace + ": "

func isDataRace(cause string) bool { return strings.HasPrefix(cause, dataRacePrefix) }

// setDataRacesAside takes that invariant out of those that the trials check.
func (s *search) setDataRacesAside() {
	others := slices.DeleteFunc(slices.Clone(s.Invariants), func(name string) bool { return name == invariant.NoRace })
	s.seeksDataRaces, s.Invariants = len(others) < len(s.Invariants), others
	if len(s.Invariants) == 0 && s.seeksDataRaces {
		s.Invariants = []string{"no-panic"} // a scenario must check something
	}
}

func (s *search) dataRacesIn(evidence scenario.Evidence) []invariant.DataRace {
	if !s.seeksDataRaces {
		return nil
	}
	return invariant.DataRaces(evidence.KubeletLog)
}

// Causes returns the ways in which the trial has gone wrong.
func (t Trial) Causes() (causes []string) {
	if t.Verdict == scenario.Fail {
		causes = append(causes, t.Cause)
	}
	for _, race := range t.DataRaces {
		causes = append(causes, dataRacePrefix+race.How)
	}
	return causes
}

func hasDataRace(evidence scenario.Evidence, cause string) bool {
	return slices.Contains(Trial{DataRaces: invariant.DataRaces(evidence.KubeletLog)}.Causes(), cause)
}

// writeDataRace writes the finding even if it does not repeat. It cannot be shrunk, since it may be that rare.
func (s *search) writeDataRace(ctx context.Context, f *Finding) error {
	d := s.draftFor(f.Trials[0], f.Cause)
	p := s.prove(ctx, s.Run, d.text(), len(d.upsets), f.Cause, How{})
	if ctx.Err() != nil {
		return nil //nolint:nilerr // the next search writes it
	}
	path := f.path(s.Out)
	f.File, f.proof = path+".yaml", s.withDataRace(p, f.Cause)
	return s.write(path, d, *f, f.proof)
}

// withDataRace makes a proof's outcome that race, as the journal has it. The run itself may have met another, or none.
func (s *search) withDataRace(p proof, cause string) proof {
	if how, isRace := strings.CutPrefix(cause, dataRacePrefix); isRace {
		p.outcome.Verdict = scenario.Fail
		p.outcome.Problem = &scenario.Problem{
			Reason: cause, Cause: cause, Invariant: invariant.NoRace, Output: s.journal.reports[how],
		}
	}
	return p
}
