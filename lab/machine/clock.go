package machine

import (
	"context"
	"errors"
	"io/fs"
	"syscall"
	"time"

	"crib/internal/cause"
	"crib/internal/record"
	"crib/internal/rpc"
	"crib/sandbox/layout"
)

// StepClock steps the clock of the runtime's timestamps, and returns how far that is now ahead of the real one.
const StepClock rpc.Call[time.Duration, time.Duration] = "StepClock"

// clockFile holds the Clock, once it has been stepped. The role writes it, and the server reads it on every call.
const clockFile = layout.Scratch + "/clock.json"

// The CRI's timestamps are nanoseconds since 1970 in an int64, which ends in 2262. Zero means "not yet".
const firstYear, lastYear = 1971, 2200

// Clock is the node's clock, as the steps that it has taken, oldest first.
type Clock []ClockStep

// ClockStep is a jump at a moment of real time.
type ClockStep struct {
	At time.Time
	By time.Duration
}

// ReadClock works in any process of the sandbox. If the clock was never stepped, it makes one system call.
func ReadClock() (Clock, error) {
	if errors.Is(syscall.Access(clockFile, syscall.F_OK), fs.ErrNotExist) {
		return nil, nil
	}
	return record.Read[Clock](clockFile)
}

// At returns what the clock showed at a moment of real time.
func (c Clock) At(moment time.Time) time.Time {
	shown := moment
	for _, step := range c {
		if !moment.Before(step.At) {
			shown = shown.Add(step.By)
		}
	}
	return shown
}

// Offset returns how far the clock is ahead of the real one.
func (c Clock) Offset() (sum time.Duration) {
	for _, step := range c {
		sum += step.By
	}
	return sum
}

func (m *machine) stepClock(ctx context.Context, by time.Duration) (time.Duration, error) {
	m.clockMu.Lock()
	defer m.clockMu.Unlock()
	clock, err := ReadClock()
	if err != nil {
		return 0, err
	}
	now := time.Now()
	if year := clock.At(now).Add(by).Year(); year < firstYear || year > lastYear {
		return 0, cause.Invalid.Errorf("a step of %v leads to the year %d; the clock must stay between %d and %d",
			by, year, firstYear, lastYear)
	}
	clock = append(clock, ClockStep{now, by})
	if err := record.Write(clockFile, clock); err != nil {
		return 0, err
	}
	m.record(ctx, "clock", "the runtime's clock steps by %v, to an offset of %v", by, clock.Offset())
	return clock.Offset(), nil
}
