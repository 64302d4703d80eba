package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"crib/internal/cause"
	"crib/lab/scenario"
)

// unmetError is a condition that did not hold, or could not be judged.
type unmetError struct {
	step   scenario.Step
	reason string
	seen   sample
}

func (e *unmetError) Error() string { return e.reason }

// watcher follows the samples of one step's condition.
type watcher struct {
	step    scenario.Step
	samples <-chan sample
	latest  sample
}

// await returns once a step's condition has come to hold, and has held for as long as it must.
func (r *run) await(ctx context.Context, step scenario.Step) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	samples := make(chan sample)
	go func() {
		for s := range r.samples(ctx, step.Condition) {
			select {
			case samples <- s:
			case <-ctx.Done():
				return
			}
		}
	}()
	w, c := &watcher{step: step, samples: samples}, step.Condition
	if err := w.untilItHolds(ctx); err != nil {
		return err
	}
	if c.For == 0 {
		return nil
	}
	over := make(chan error, 1)
	go func() {
		if c.During != "" {
			if err := r.runCommand(ctx, c.During, scenario.DefaultTimeout); err != nil {
				over <- err
				return
			}
		}
		time.Sleep(c.For)
		over <- nil
	}()
	return w.whileItHolds(ctx, over)
}

// untilItHolds waits for a sample that holds. If the condition gives it no time for that, the first must.
func (w *watcher) untilItHolds(ctx context.Context) error {
	within := w.step.Condition.Within
	deadline := time.After(within)
	// However short the time, there is no verdict without one look.
	select {
	case w.latest = <-w.samples:
	case <-time.After(max(within, scenario.DefaultWithin)):
		return errors.New("the first look at the condition has not ended")
	case <-ctx.Done():
		return ctx.Err()
	}
	for !w.latest.holds {
		if w.latest.last || within == 0 {
			return w.unmet("the condition did not hold from the start")
		}
		select {
		case w.latest = <-w.samples:
		case <-deadline:
			return w.unmet(fmt.Sprint("the condition did not come to hold within ", within))
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// whileItHolds checks every sample until the time is over. It bears with a source that is away for
// a while, as a kubelet is when it restarts, if that is back in the end.
func (w *watcher) whileItHolds(ctx context.Context, over <-chan error) error {
	began := time.Now()
	for {
		select {
		case w.latest = <-w.samples:
			isAway := w.latest.err != nil && !w.latest.last && !errors.Is(w.latest.err, cause.Invalid)
			if !w.latest.holds && !isAway {
				return w.unmet(fmt.Sprintf("the condition stopped holding after %.1fs", time.Since(began).Seconds()))
			}
		case err := <-over:
			if err != nil || w.latest.holds {
				return err
			}
			return w.unmet("")
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// unmet gives the reason, unless the latest sample has an error, which is then the reason.
func (w *watcher) unmet(reason string) error {
	if w.latest.err != nil {
		reason = "cannot tell whether the condition holds: " + w.latest.err.Error()
	}
	return &unmetError{w.step, reason, w.latest}
}
