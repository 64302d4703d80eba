package judge

import (
	"context"
	"iter"
	"sync"
	"time"

	"crib/lab/scenario"
)

const (
	// lookInterval is the longest pause between two looks. A source that only reports changes could be dead.
	lookInterval = time.Second
	// No ruling comes before the last step. Earlier checks only find out when a breach began, so they can be less
	// frequent.
	earlyCheckInterval, checkInterval = 2 * time.Second, 250 * time.Millisecond
)

// Source yields looks at a condition until ctx ends: one at once, one whenever the condition may have changed, and one
// for each value from again.
type Source func(ctx context.Context, again <-chan struct{}) iter.Seq[Look]

// Nudge puts a value in a channel that has room for one, unless the last is still there.
func Nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Await returns the ruling on a wait or an expect, once the source and the command of "during" have ended.
// The error is that command's, or ctx's.
func Await(
	ctx context.Context, step scenario.Step, source Source, busy Busy, during func(context.Context) error,
) (r Ruling, err error) {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	judge := NewCondition(step, time.Now(), busy)
	looks, again, duringEnded := make(chan Look), make(chan struct{}, 1), make(chan error, 1)
	running.Go(func() {
		for look := range source(ctx, again) {
			select {
			case looks <- look:
			case <-ctx.Done():
				return
			}
		}
	})
	startDuring := sync.OnceFunc(func() { running.Go(func() { duringEnded <- during(ctx) }) })
	ticks := time.NewTicker(lookInterval)
	defer ticks.Stop()
	var askedAtLimit time.Time
	for !r.IsMade() {
		var atLimit <-chan time.Time
		if limit := judge.Limit(); !limit.IsZero() && !limit.Equal(askedAtLimit) {
			atLimit = time.After(time.Until(limit))
		}
		select {
		case look := <-looks:
			if r = judge.See(time.Now(), look); judge.HasHeld() && judge.During != nil {
				startDuring()
			}
		case err := <-duringEnded:
			if err != nil {
				return Ruling{}, err
			}
			judge.DuringEnded(time.Now())
			Nudge(again)
		case <-atLimit:
			askedAtLimit = judge.Limit()
			Nudge(again)
		case <-ticks.C:
			r = judge.Tick(time.Now())
			Nudge(again)
		case <-ctx.Done():
			return Ruling{}, ctx.Err()
		}
	}
	return r, nil
}

// Follow checks the invariants until there is a ruling, or ctx ends. When the steps are over, the caller must send on
// stepsEnded the time that StepsEnded takes as lastChange.
func (j *Invariants) Follow(ctx context.Context, stepsEnded <-chan time.Time, check func() Check) (r Ruling) {
	for pause := earlyCheckInterval; !r.IsMade(); {
		select {
		case lastChange := <-stepsEnded:
			j.StepsEnded(time.Now(), lastChange)
			pause = checkInterval
		case <-time.After(pause):
		case <-ctx.Done():
			return NoVerdict("check the invariants: %v", ctx.Err())
		}
		c := check()
		r = j.See(time.Now(), c)
	}
	return r
}
