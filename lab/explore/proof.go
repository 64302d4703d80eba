package explore

import (
	"context"
	"fmt"
	"sync"
	"time"

	"crib/lab/scenario"
)

// proof is what repeating a draft, and running its control, have shown.
type proof struct {
	failed        int
	controlPasses bool
	outcome       scenario.Outcome // of a run that failed, or else of any
	evidence      scenario.Evidence
}

func (p proof) holds() bool { return p.failed > 0 && p.controlPasses }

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
	controlPasses := isDataRace(cause)
	if !controlPasses {
		control, _ := s.inTurn(ctx, run, source, How{Control: true, InRealTime: how.InRealTime, Path: how.Path})
		controlPasses = control.Verdict == scenario.Pass
	}
	runs.Wait()
	p.controlPasses = controlPasses
	return p
}

// rate says what a proof that holds has shown.
func (p proof) rate(cause string) string {
	text := fmt.Sprintf("failed %d of %d runs", p.failed, repeats)
	if isDataRace(cause) {
		return text
	}
	return text + ", and its control passed"
}
