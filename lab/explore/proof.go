package explore

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"crib/lab/scenario"
)

// proof is what repeating a draft, and running its control, have shown.
type proof struct {
	failed   int
	controls []scenario.Outcome // a data race has none
	outcome  scenario.Outcome   // of a run that failed, or else of any
	evidence scenario.Evidence
}

func (p proof) holds() bool {
	return p.failed > 0 && !slices.ContainsFunc(p.controls, func(o scenario.Outcome) bool {
		return o.Verdict != scenario.Pass
	})
}

// controlFailsFor reports whether the same failure has come with no upset.
func (p proof) controlFailsFor(cause string) bool {
	return slices.ContainsFunc(p.controls, func(o scenario.Outcome) bool { return failsFor(o, cause) })
}

// onNode returns how long the run that failed would take in real time.
func (p proof) onNode() time.Duration {
	return time.Duration(p.outcome.Seconds+p.outcome.Jumped) * time.Second
}

// prove repeats a scenario that has that many upsets.
func (s *search) prove(ctx context.Context, run RunFunc, source string, upsets int, cause string, how How) (p proof) {
	var runs sync.WaitGroup
	var mu sync.Mutex
	for range repeats {
		runs.Go(func() {
			outcome, evidence := s.inTurn(ctx, run, source, how)
			mu.Lock()
			defer mu.Unlock()
			// Without a hit of each upset, the file would blame the wrong thing.
			isFailure := failsFor(outcome, cause) && allHit(upsets, evidence.Trace) || hasDataRace(evidence, cause)
			if isFailure {
				p.failed++
			}
			if isFailure || p.failed == 0 {
				p.outcome, p.evidence = outcome, evidence
			}
		})
	}
	if isDataRace(cause) {
		runs.Wait()
		return p
	}
	controls := s.runControls(ctx, run, source, how, 1)
	runs.Wait()
	// A failure that comes only now and then may have nothing to do with the upset, and one control would not show that.
	if p.controls = controls; p.holds() && p.failed < repeats {
		p.controls = append(p.controls, s.runControls(ctx, run, source, how, controlsOfRare-1)...)
	}
	return p
}

func (s *search) runControls(ctx context.Context, run RunFunc, source string, how How, times int) []scenario.Outcome {
	how.Control = true
	outcomes := make([]scenario.Outcome, times)
	var runs sync.WaitGroup
	for i := range outcomes {
		runs.Go(func() { outcomes[i], _ = s.inTurn(ctx, run, source, how) })
	}
	runs.Wait()
	return outcomes
}

// rate says what a proof that holds has shown.
func (p proof) rate() string {
	text := fmt.Sprintf("failed %d of %d runs", p.failed, repeats)
	switch len(p.controls) {
	case 0:
		return text
	case 1:
		return text + ", and its control passed"
	}
	return fmt.Sprintf("%s, and its control passed %d times", text, len(p.controls))
}
