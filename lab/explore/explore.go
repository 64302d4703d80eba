// Package explore is "crib explore". It takes a scenario that passes, and looks for the upsets that break it. An upset
// is a fault at one of the kubelet's calls (a point), and a trial is a run with one or two upsets.
//
//	one clean run --> its calls are the points --> a trial for each upset at each point --> pairs of upsets
//	                                                       +--> each new cause is shrunk, repeated and written down
//
// Read explore.go first, then point.go, upset.go and finding.go.
package explore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"crib/lab/event"
	"crib/lab/fault"
	"crib/lab/scenario"
	"crib/lab/scenario/runner"
	"crib/lab/spec"
	"crib/lab/trace"
)

// Options say what to search, and how.
type Options struct {
	Scenario          *scenario.Scenario
	Versions          scenario.Versions
	Kinds, Invariants []string // Kinds are from ParseKinds
	Plugin            string   // if set, only the calls to this one are points
	Out               string
	Report            string // if set, a file for all findings, in Markdown
	Shard             Shard
	Parallel          int
	Seed              uint64
	For               time.Duration // after which no trial starts; zero for every single upset, and no pairs

	// Confirm, if set, is another runtime on which to repeat each finding.
	Confirm *Confirmer

	// Run runs a scenario. It and Observer are called concurrently.
	Run      RunFunc
	Observer Observer
	// Pool, if set, runs the trials. A finding is always confirmed with Run, as "crib test" would run it.
	Pool Pool
}

// RunFunc runs a scenario to its verdict.
type RunFunc func(ctx context.Context, source string, how How) (scenario.Outcome, scenario.Evidence)

// How says how a run differs from a trial.
type How struct {
	Control, InRealTime bool
	Path                string // of the scenario, if it is a finding's file
}

// Pool runs scenarios more quickly, by keeping API servers up from one run to the next until Close.
type Pool interface {
	Run(ctx context.Context, source string) (scenario.Outcome, scenario.Evidence)
	Close() error
}

// RunWith returns an Options.Run that gives each scenario a sandbox of its own.
func RunWith(job runner.Job) RunFunc {
	return func(ctx context.Context, source string, how How) (scenario.Outcome, scenario.Evidence) {
		job := job
		job.Path, job.Source, job.Control = cmp.Or(how.Path, job.Path), source, how.Control
		if how.InRealTime {
			job.Time = spec.Real
		}
		return runner.Run(ctx, job, func(scenario.StepTaken) {})
	}
}

// Observer is told how a search goes.
type Observer interface {
	// Began is called before the single upsets, and before the pairs. trials leaves out those that the journal already
	// has. The deadline is the end of Options.For, or zero.
	Began(what string, trials int, deadline time.Time)
	Ended(Trial)
	Shrinking(cause string)
	// PoolDropped is called if the scenario does not pass in the Pool, so that the search goes on without it.
	PoolDropped(reason string)
}

// NotPassingError says that the scenario does not pass without any upset.
type NotPassingError struct{ Outcome scenario.Outcome }

func (e *NotPassingError) Error() string {
	return "the scenario must pass without an upset, and does not: " + e.Outcome.Problem.Reason
}

type search struct {
	Options
	draft          draft
	upsets         []Upset // to try at each point
	seeksDataRaces bool
	slots          chan struct{} // one for each run that is going on
	deadline       time.Time

	mu      sync.Mutex
	journal *journal
}

// Search runs the trials that the folder's journal does not have yet. If ctx ends, it returns the result so far.
func Search(ctx context.Context, options Options) (result Result, err error) {
	s := &search{Options: options, slots: make(chan struct{}, options.Parallel)}
	if s.For > 0 {
		s.deadline = time.Now().Add(s.For)
	}
	s.upsets = upsetsOf(s.Scenario, s.Kinds)
	s.setDataRacesAside()
	s.draft, err = newDraft(s.Scenario, s.Invariants)
	if err != nil {
		return result, err
	}
	digests, err := s.digests()
	if err != nil {
		return result, err
	}
	s.journal, err = openJournal(s.Out, s.Shard, digests, s.Versions.Kubelet)
	if err != nil {
		return result, err
	}
	defer s.journal.file.Close()

	var singles [][]Upset
	plain, err := s.runPlain(ctx)
	if err == nil {
		singles, err = s.singles(plain)
	}
	if err == nil {
		left := slices.DeleteFunc(slices.Clone(singles), s.journal.hasVerdict)
		err = s.tryAll(ctx, "single upsets", len(left), func(i int) []Upset { return left[i] })
	}
	if err == nil && s.For > 0 {
		err = s.tryPairs(ctx)
	}
	if err := errors.Join(err, s.closePool()); err != nil {
		return result, err
	}
	result.Trials = slices.DeleteFunc(slices.Clone(s.journal.trials), func(t Trial) bool { return len(t.Upsets) == 0 })
	result.Left = len(slices.DeleteFunc(singles, s.journal.has))
	if result.Findings, err = s.writeFindings(ctx); err != nil {
		return result, err
	}
	return result, s.joinReports(ctx, result.Findings)
}

// runPlain runs the scenario as it is, and returns the points of that run.
func (s *search) runPlain(ctx context.Context) ([]Moment, error) {
	d := s.draft
	if s.Plugin == "" {
		d = d.showingRequests()
	}
	outcome, evidence := s.run(ctx, d)
	if outcome.Verdict != scenario.Pass && s.Pool != nil { // as when a step stops the API server
		if err := s.closePool(); err != nil {
			return nil, err
		}
		pooled := outcome
		if outcome, evidence = s.run(ctx, d); outcome.Verdict == scenario.Pass {
			s.Observer.PoolDropped(pooled.Problem.Reason)
		}
	}
	if outcome.Verdict != scenario.Pass {
		return nil, &NotPassingError{outcome}
	}
	var err error
	if races := s.dataRacesIn(evidence); len(races) > 0 {
		err = s.journal.add(Trial{Upsets: []Upset{}, Verdict: scenario.Pass, DataRaces: races})
	}
	return momentsOf(evidence.Trace), err
}

// singles returns this shard's upsets at the points of the plain run.
func (s *search) singles(points []Moment) (trials [][]Upset, _ error) {
	upsets := s.upsetsAt(points)
	if s.Plugin != "" && len(upsets) == 0 {
		if err := checkPlugin(s.Plugin, points); err != nil {
			return nil, err
		}
	}
	if len(upsets) == 0 {
		return nil, fmt.Errorf("there is nothing to try: the kubelet made %d calls that change state, "+
			"and %d upsets apply to this node", len(points), len(s.upsets))
	}
	for _, upset := range longestFirst(upsets) {
		if s.Shard.has(upset) {
			trials = append(trials, []Upset{upset})
		}
	}
	return trials, nil
}

func (s *search) tryAll(ctx context.Context, what string, trials int, upsets func(trial int) []Upset) error {
	isOver := func() bool { return ctx.Err() != nil || s.For > 0 && time.Now().After(s.deadline) }
	if isOver() {
		return nil
	}
	s.Observer.Began(what, trials, s.deadline)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(s.Parallel)
	for trial := range trials {
		if isOver() {
			break
		}
		group.Go(func() error {
			if isOver() {
				return nil
			}
			return s.try(ctx, upsets(trial))
		})
	}
	return group.Wait()
}

func (s *search) try(ctx context.Context, upsets []Upset) error {
	d := s.draft
	if d.upsets = upsets; len(upsets) == 1 && s.For > 0 && s.Plugin == "" {
		d = d.showingRequests() // for the points of pairs
	}
	outcome, evidence := s.run(ctx, d)
	if ctx.Err() != nil {
		return nil // leave the trial to the next search
	}
	trial := Trial{Upsets: upsets, Verdict: outcome.Verdict, DataRaces: s.dataRacesIn(evidence)}
	if outcome.Problem != nil {
		trial.Cause, trial.Reason = outcome.Problem.Cause, outcome.Problem.Reason
	}
	switch {
	case outcome.Problem != nil && outcome.Problem.Missed && !allHit(len(upsets), evidence.Trace),
		outcome.Verdict != scenario.Fail && slices.ContainsFunc(evidence.Trace, hadNothingToChange):
		trial.Verdict, trial.Reason = Missed, ""
	case outcome.Verdict == scenario.None:
		trial.Step = stepAt(outcome)
	case outcome.Verdict == scenario.Pass && len(upsets) == 1:
		trial.Next = momentsOf(evidence.Trace)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Observer.Ended(trial)
	return s.journal.add(trial)
}

func hadNothingToChange(e trace.Event) bool {
	return e.Rule >= fault.FirstUpsetID && strings.Contains(fault.ProblemIn(e), event.ErrNothingToChange.Error())
}

// stepAt names the step that a problem is about. Its line is of no use, since the user never sees a trial's file.
func stepAt(outcome scenario.Outcome) string {
	for _, step := range outcome.Steps {
		if step.Line == outcome.Problem.Line {
			return string(step.Action) + " " + step.Summary
		}
	}
	return ""
}

// allHit reports whether each of a run's upsets has taken effect.
func allHit(upsets int, events []trace.Event) bool {
	for id := fault.FirstUpsetID; id < fault.FirstUpsetID+upsets; id++ {
		if !slices.ContainsFunc(events, func(e trace.Event) bool { return e.Kind == trace.Fault && e.Rule == id }) {
			return false
		}
	}
	return true
}

func (s *search) run(ctx context.Context, d draft) (scenario.Outcome, scenario.Evidence) {
	return s.inTurn(ctx, s.runHere, d.text(), How{})
}

func (s *search) runHere(ctx context.Context, source string, how How) (scenario.Outcome, scenario.Evidence) {
	if s.Pool != nil {
		return s.Pool.Run(ctx, source)
	}
	return s.Run(ctx, source, how)
}

// inTurn calls run once there is room for another.
func (s *search) inTurn(
	ctx context.Context, run RunFunc, source string, how How,
) (scenario.Outcome, scenario.Evidence) {
	s.slots <- struct{}{}
	defer func() { <-s.slots }()
	if ctx.Err() != nil {
		interrupted := &scenario.Problem{Reason: "interrupted"}
		return scenario.Outcome{Verdict: scenario.None, Problem: interrupted}, scenario.Evidence{}
	}
	return run(ctx, source, how)
}

// closePool closes the Pool, if any. Later runs use Options.Run.
func (s *search) closePool() error {
	pool := s.Pool
	if pool == nil {
		return nil
	}
	s.Pool = nil
	return pool.Close()
}
