package runner

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"iter"
	"time"

	"crib/internal/cause"
	"crib/lab/scenario"
)

const (
	// settleTime lets a burst of events end before the next sample, which starts a process.
	settleTime = 50 * time.Millisecond
	// commandInterval is the longest pause between two tries of a command, which may look at what the trace does not show.
	commandInterval = 500 * time.Millisecond
)

// The exit codes of sh for a command that it cannot run, or cannot find.
const exitCannotRun, exitNotFound = 126, 127

// sample is one look at a condition.
type sample struct {
	holds  bool
	input  json.RawMessage // of the filter
	output string          // of the command
	// With err, the sample says nothing. A later one may, unless this is the last.
	err  error
	last bool
}

// samples looks at a condition at once, and again whenever it may have changed, until ctx ends.
func (r *run) samples(ctx context.Context, c scenario.Condition) iter.Seq[sample] {
	switch {
	case c.Command != "":
		return r.atEachEvent(ctx, commandInterval, func() sample { return r.tryCommand(ctx, c.Command) })
	case c.Trace:
		var latest sample
		return r.atEachEvent(ctx, 0, func() sample {
			events, err := r.timeline.array()
			if err != nil {
				return sample{err: err, last: true}
			}
			if !bytes.Equal(events, latest.input) { // a poll that is not kept changes nothing
				latest = tryFilter(ctx, c, events)
			}
			return latest
		})
	case !r.scenario.Cluster: // a kubelet has no watch, but a pod's status follows from its calls
		return r.atEachEvent(ctx, 0, func() sample {
			pods, err := r.kubeletPods(ctx, c.Object)
			if err != nil {
				return sample{err: err}
			}
			return tryFilter(ctx, c, c.Object.State(pods))
		})
	}
	return func(yield func(sample) bool) {
		for state, err := range r.objects.Watch(ctx, c.Object) {
			s := sample{err: err, last: errors.Is(err, cause.NotFound)}
			if err == nil {
				s = tryFilter(ctx, c, state)
			}
			if !yield(s) {
				return
			}
		}
	}
}

// atEachEvent takes a sample, and another after each burst of events in the trace,
// or after a pause if that is not zero.
func (r *run) atEachEvent(ctx context.Context, pause time.Duration, take func() sample) iter.Seq[sample] {
	settle := settleTime
	if r.isStage {
		settle = stageSettleTime
	}
	return func(yield func(sample) bool) {
		for {
			event := r.timeline.next() // before the sample, so that an event during it counts
			if !yield(take()) {
				return
			}
			var paused <-chan time.Time
			if pause > 0 {
				paused = time.After(pause)
			}
			select {
			case <-event:
				time.Sleep(settle)
			case <-paused:
			case <-ctx.Done():
				return
			}
		}
	}
}

func tryFilter(ctx context.Context, c scenario.Condition, input json.RawMessage) sample {
	holds, err := c.Filter.Holds(ctx, input)
	return sample{holds: holds, input: input, err: err, last: errors.Is(err, cause.Exhausted)}
}

func (r *run) tryCommand(ctx context.Context, script string) sample {
	err := r.runCommand(ctx, script, scenario.DefaultTimeout)
	failure, failed := errors.AsType[*commandError](err)
	switch {
	case !failed:
		return sample{holds: err == nil, err: err, last: err != nil}
	case failure.code == exitCannotRun, failure.code == exitNotFound: // a mistake in the file is no bug in Kubernetes
		return sample{err: err, last: true}
	}
	return sample{output: failure.output}
}
