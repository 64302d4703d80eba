package explore

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"crib/internal/lazy"
	"crib/lab/event"
	"crib/lab/invariant"
	"crib/lab/scenario"
)

const (
	// repeats is how often a finding is run to give its rate.
	repeats = 3
	// controlsOfRare is how often its control is run if it does not fail each time.
	controlsOfRare = 20
	// maxCandidates is how many trials of one cause are tried, in search of one that repeats.
	maxCandidates = 3
	// maxListed is how many of a cause's trials its file lists.
	maxListed = 8
	// maxRealProof is the longest that a finding of fast time may take on the node, and still be repeated in real time.
	maxRealProof = 15 * time.Minute
)

// Finding is the trials that failed in one way.
type Finding struct {
	Cause string
	// Race is the kind of the trials' race, if they have one. A race and a crash with one symptom are seldom one bug.
	Race   string
	Trials []Trial // the shortest first
	File   string  // the scenario, or empty if none of the trials could be repeated
	// IsOnlyFast says that it was repeated in fast time alone: with a File, since real time would take too long, and
	// without one, since it did not happen then.
	IsOnlyFast bool
	// NeedsNoUpset says that it has no File since the scenario itself, now and then, fails in that way.
	NeedsNoUpset bool
	// IsUnfinished says that it has no File only because the search was interrupted.
	IsUnfinished bool
	// Elsewhere says what has come of it on the runtime of Options.Confirm.
	Elsewhere string

	proof proof // zero if an earlier search has written the File
}

const notInRealTime = "# It was not repeated in real time"

var notInName = lazy.Regexp(`[^a-z0-9]+`)

func (f Finding) String() string { return strings.TrimSuffix(f.Cause+", after "+f.Race, ", after ") }

// path is that of the finding's files, less their extension. It depends on no trial, so all shards choose the same.
func (f Finding) path(dir string) string {
	words := strings.Trim(fmt.Sprintf("%.50s", notInName().ReplaceAllString(strings.ToLower(f.Cause), "-")), "-")
	return filepath.Join(dir, fmt.Sprintf("%s-%04x", strings.TrimSuffix(words+"-"+f.Race, "-"), uint16(hash(f.Cause))))
}

// raceOf returns the kind of a trial's last race. For a data race it is empty, since its stacks say where it is.
func raceOf(trial Trial, cause string) (kind string) {
	for _, upset := range trial.Upsets {
		if event.Name(upset.Kind).Row().IsRace() && !isDataRace(cause) {
			kind = upset.Kind
		}
	}
	return kind
}

// writeFindings groups the failed trials, and writes a scenario for each group that has none yet.
func (s *search) writeFindings(ctx context.Context) (findings []Finding, _ error) {
	trials := slices.Clone(s.journal.trials)
	slices.SortStableFunc(trials, func(a, b Trial) int { return len(a.Upsets) - len(b.Upsets) })
	for _, trial := range trials {
		for _, cause := range trial.Causes() {
			race := raceOf(trial, cause)
			i := slices.IndexFunc(findings, func(f Finding) bool { return f.Cause == cause && f.Race == race })
			if i < 0 && len(trial.Upsets) > 1 { // a pair fails mostly for its second upset alone, which has a finding
				i = slices.IndexFunc(findings, func(f Finding) bool {
					return f.Cause == cause && f.Race == raceOf(Trial{Upsets: trial.Upsets[1:]}, cause)
				})
			}
			if i < 0 {
				i, findings = len(findings), append(findings, Finding{Cause: cause, Race: race})
			}
			findings[i].Trials = append(findings[i].Trials, trial)
		}
	}
	var group errgroup.Group
	for i := range findings {
		group.Go(func() error {
			if err := s.writeFinding(ctx, &findings[i]); err != nil {
				return err
			}
			findings[i].IsUnfinished = findings[i].File == "" && ctx.Err() != nil
			return s.confirm(ctx, &findings[i])
		})
	}
	return findings, group.Wait()
}

func (s *search) writeFinding(ctx context.Context, f *Finding) error {
	path := f.path(s.Out)
	if text, err := os.ReadFile(path + ".yaml"); err == nil {
		f.File, f.IsOnlyFast = path+".yaml", bytes.Contains(text, []byte(notInRealTime))
		return nil
	}
	if ctx.Err() == nil {
		s.Observer.Shrinking(f.String())
	}
	if isDataRace(f.Cause) {
		return s.writeDataRace(ctx, f)
	}
	for _, trial := range f.Trials[:min(len(f.Trials), maxCandidates)] {
		whole := s.draftFor(trial, f.Cause)
		for _, d := range slices.CompactFunc([]draft{s.shrink(ctx, whole, f.Cause), whole}, sameSize) {
			p := s.prove(ctx, s.Run, d.text(), len(d.upsets), f.Cause, How{})
			if p.holds() && p.outcome.Jumped > 0 && p.onNode() < maxRealProof {
				f.IsOnlyFast, p = true, s.prove(ctx, s.Run, d.text(), len(d.upsets), f.Cause, How{InRealTime: true})
			}
			if p.holds() && ctx.Err() == nil {
				f.File, f.IsOnlyFast, f.proof = path+".yaml", p.outcome.Jumped > 0, p
				return s.write(path, d, *f, p)
			}
			if f.NeedsNoUpset = sameSize(d, whole) && p.controlFailsFor(f.Cause); f.NeedsNoUpset {
				return nil
			}
		}
	}
	return nil
}

func sameSize(a, b draft) bool { return a.parts() == b.parts() }

// draftFor returns a failed trial's draft, which checks only the invariant that the trial broke.
func (s *search) draftFor(trial Trial, cause string) draft {
	d := s.draft
	name, how, _ := strings.Cut(cause, ": ")
	d.upsets, d.invariants, d.title = trial.Upsets, nil, how
	for _, broken := range invariant.All {
		if broken.Name == name {
			d.invariants, d.title = []string{name}, strings.ToUpper(broken.Promise[:1])+broken.Promise[1:]
		}
	}
	return d
}

// shrink removes each step or upset that the failure does not need. A run may take a minute, so it tries each removal
// on its own, concurrently. prove then checks that the draft fails with all of them removed.
func (s *search) shrink(ctx context.Context, d draft, cause string) draft {
	isSpare := make([]bool, d.parts())
	var runs sync.WaitGroup
	for i := range isSpare {
		smaller := d.withoutParts(i)
		if _, err := scenario.Parse(s.Scenario.Path, smaller.text()); err != nil || len(smaller.upsets) == 0 {
			continue
		}
		if d.waitsAt(i) {
			continue // without it the run would fail only when the kubelet happens to be quick enough
		}
		runs.Go(func() {
			outcome, _ := s.run(ctx, smaller)
			isSpare[i] = failsFor(outcome, cause)
		})
	}
	runs.Wait()
	var spare []int
	for i := range isSpare {
		if isSpare[i] && len(d.withoutParts(append(spare, i)...).upsets) > 0 {
			spare = append(spare, i)
		}
	}
	return d.withoutParts(spare...)
}

func failsFor(outcome scenario.Outcome, cause string) bool {
	return outcome.Verdict == scenario.Fail && outcome.Problem.Cause == cause
}
