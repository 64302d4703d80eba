package runner

import (
	"cmp"
	"context"
	"time"

	"crib/internal/rpc"
	"crib/lab/fastforward"
	"crib/lab/roles"
	"crib/lab/scenario"
	"crib/lab/spec"
)

// Jumps reports whether time may jump in a run of s. The job's Time overrides the file's.
func (j Job) Jumps(s *scenario.Scenario) bool {
	speed := cmp.Or(j.Time, s.Time)
	return speed == spec.Fast || speed == "" && s.FastForwards()
}

// setTime puts the worker on the node's clock, and with it the judge. A Stage waits in real time, as a student does.
func (r *run) setTime(ctx context.Context) error {
	switch {
	case r.Jumps(r.scenario):
		if err := fastforward.SetTime(ctx, r.layout, spec.Fast); err != nil || r.isStage {
			return err
		}
		return fastforward.Enter(ctx, r.layout)
	case r.scenario.FastForwards():
		return fastforward.SetTime(ctx, r.layout, spec.Real)
	}
	return nil
}

// hurry lets time jump whenever it can, until ctx ends, if the scenario's time is fast.
func (r *run) hurry(ctx context.Context) error {
	if cmp.Or(r.Time, r.scenario.Time) != spec.Fast {
		return nil
	}
	return fastforward.Hurry.Take(ctx, rpc.NewClient(roles.Clock.Socket(r.layout)), rpc.None{})
}

// seconds rounds to the millisecond.
func seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }
