package clock

import (
	"errors"
	"io/fs"
	"syscall"
	"time"

	"crib/internal/cause"
	"crib/internal/record"
	"crib/sandbox/layout"
)

// stepsFile holds the Steps, once there are any. The machine writes it, and the server reads it on every call.
const stepsFile = layout.Scratch + "/clock.json"

// The CRI's timestamps are nanoseconds since 1970 in an int64, which ends in 2262. Zero means "not yet".
const firstYear, lastYear = 1971, 2200

// Steps are those that the node's wall clock has taken, oldest first. The runtime itself does not take them. Package
// tap converts the timestamps in its replies.
type Steps []Step

// Step is a correction, at a moment of the unstepped time.
type Step struct {
	At time.Time
	By time.Duration
}

// ReadSteps works in any process of the sandbox. If there are none, that costs one system call.
func ReadSteps() (Steps, error) {
	if errors.Is(syscall.Access(stepsFile, syscall.F_OK), fs.ErrNotExist) {
		return nil, nil
	}
	return record.Read[Steps](stepsFile)
}

// At returns what the clock showed at a moment of the unstepped time.
func (s Steps) At(moment time.Time) time.Time {
	shown := moment
	for _, step := range s {
		if !moment.Before(step.At) {
			shown = shown.Add(step.By)
		}
	}
	return shown
}

// Offset returns how far the clock is ahead of the unstepped one.
func (s Steps) Offset() (sum time.Duration) {
	for _, step := range s {
		sum += step.By
	}
	return sum
}

// StepBy steps the clock now, unless take fails, which gets the new Offset. Only one call may run at a time.
func StepBy(by time.Duration, take func(offset time.Duration) error) (Steps, error) {
	steps, err := ReadSteps()
	if err != nil {
		return nil, err
	}
	now := time.Now()
	if year := steps.At(now).Add(by).Year(); year < firstYear || year > lastYear {
		return nil, cause.Invalid.Errorf("a step of %v leads to the year %d; the clock must stay between %d and %d",
			by, year, firstYear, lastYear)
	}
	steps = append(steps, Step{now, by})
	if err := take(steps.Offset()); err != nil {
		return nil, err
	}
	return steps, record.Write(stepsFile, steps)
}

// Describe puts an Offset into words, as in "1h0m0s behind the real time".
func Describe(offset time.Duration) string {
	switch offset = offset.Round(time.Millisecond); {
	case offset < 0:
		return offset.Abs().String() + " behind the real time"
	case offset > 0:
		return offset.String() + " ahead of the real time"
	}
	return "at the real time"
}
