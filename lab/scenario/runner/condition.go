package runner

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"iter"
	"slices"
	"time"

	"crib/internal/cause"
	"crib/lab/clock"
	"crib/lab/jq"
	"crib/lab/objects"
	"crib/lab/scenario"
	"crib/lab/scenario/judge"
)

const (
	// settleTime lets a burst of events end before the next look.
	settleTime = 50 * time.Millisecond
	// commandInterval is the longest pause between two tries of a command, which may look at what the trace does not show.
	commandInterval = 500 * time.Millisecond
)

// The exit codes of sh for a command that it cannot run, or cannot find.
const exitCannotRun, exitNotFound = 126, 127

// await feeds the judge with looks at the condition of a wait or an expect, and returns its ruling.
func (r *run) await(ctx context.Context, step scenario.Step) judge.Ruling {
	filter := r.filterOf(step.Condition)
	if !step.Condition.Trace {
		defer filter.session.Close()
	}
	during := func(ctx context.Context) error { return r.act(ctx, *step.Condition.During) }
	ruling, err := judge.Await(ctx, step, r.sourceOf(step.Condition, filter), r.meter.since, during)
	if err != nil {
		return rulingOn(err)
	}
	return ruling
}

func (r *run) sourceOf(c scenario.Condition, filter *filterCache) judge.Source {
	switch {
	case c.Command != "":
		return r.atEachEvent(commandInterval, func(ctx context.Context) judge.Look { return r.tryCommand(ctx, c.Command) })
	case c.Trace:
		return r.atEachEvent(0, func(ctx context.Context) judge.Look {
			from := time.Now()
			_ = r.node.Ping(ctx) // a hung node has a silent trace, so block with it; the trace itself reports one that has ended
			events, err := r.timeline.asJSON()
			if err != nil {
				return judge.Look{From: from, To: time.Now(), Answer: judge.Broken, Err: err}
			}
			return filter.try(ctx, from, events, nil)
		})
	case !r.scenario.Cluster: // a kubelet cannot be watched, but its pods change with its CRI calls
		return r.atEachEvent(0, func(ctx context.Context) judge.Look {
			from := time.Now()
			pods, err := r.kubeletPods(ctx, c.Object)
			return filter.try(ctx, from, pods, err)
		})
	}
	return func(ctx context.Context, again <-chan struct{}) iter.Seq[judge.Look] {
		return func(yield func(judge.Look) bool) {
			for seen, err := range r.objects.Confirmed(ctx, c.Object, again) {
				look := filter.try(ctx, seen.AsOf, seen.Items, err)
				if errors.Is(err, cause.NotFound) { // there is no such kind
					look.Answer = judge.Broken
				}
				if !yield(look) {
					return
				}
			}
		}
	}
}

// atEachEvent returns a source that looks once, and again after each burst of trace events. If pause is not zero, it
// also looks after that long without an event.
func (r *run) atEachEvent(pause time.Duration, take func(context.Context) judge.Look) judge.Source {
	settle := settleTime
	if r.isStage {
		settle = stageSettleTime
	}
	return func(ctx context.Context, again <-chan struct{}) iter.Seq[judge.Look] {
		return func(yield func(judge.Look) bool) {
			for ctx.Err() == nil {
				event := r.timeline.next() // before the look, so that an event during it counts
				if !yield(take(ctx)) {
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
				case <-again:
				case <-ctx.Done():
				}
			}
		}
	}
}

// filterCache runs a filter only when its answer may have changed. The input comes in parts: events, or objects.
type filterCache struct {
	filter  jq.Filter
	session *jq.Session
	clock   clock.Clock
	whole   string                                  // see jq.Input
	join    func([]json.RawMessage) json.RawMessage // the same for a Look, which explains a failure

	parts  []json.RawMessage
	latest judge.Look
}

func (r *run) filterOf(c scenario.Condition) *filterCache {
	f := &filterCache{filter: c.Filter, session: new(jq.Session), clock: clock.Of(r.layout), join: c.Object.State}
	switch {
	case c.Trace:
		f.session, f.whole = &r.timeline.filters, "."
		f.join = func(events []json.RawMessage) json.RawMessage { return objects.Join("[", events, "]") }
	case c.Object.Name == "":
		f.whole = "{items: .}"
	default:
		f.whole = ".[0]"
	}
	return f
}

// try returns the look for an input that was read at from or later, or for the error that came in its place.
func (f *filterCache) try(ctx context.Context, from time.Time, parts []json.RawMessage, away error) judge.Look {
	to := time.Now()
	if away != nil {
		return judge.Look{From: to, To: to, Answer: judge.Away, Err: away}
	}
	isSame := func(a, b json.RawMessage) bool { return bytes.Equal(a, b) }
	filter, readsClock := f.filter.At(to)
	if readsClock || f.latest.Input == nil || !slices.EqualFunc(parts, f.parts, isSame) {
		defer f.clock.Hold(clock.Works).Close() // the sandbox cannot see the filter's process
		holds, err := f.session.Holds(ctx, filter, jq.Input{Parts: parts, Whole: f.whole})
		f.parts, f.latest = parts, judge.Look{Answer: judge.DoesNotHold, Err: err, Input: f.join(parts)}
		switch {
		case errors.Is(err, cause.Invalid):
			f.latest.Answer = judge.Unreadable
		case err != nil:
			f.latest.Answer = judge.Broken
		case holds:
			f.latest.Answer = judge.Holds
		}
	}
	f.latest.From, f.latest.To = from, to
	return f.latest
}

func (r *run) tryCommand(ctx context.Context, script string) judge.Look {
	from := time.Now()
	err := r.runCommand(ctx, script, scenario.DefaultTimeout, clock.Works)
	look := judge.Look{From: from, To: time.Now(), Answer: judge.Holds}
	if err == nil {
		return look
	}
	look.Answer, look.Err = judge.Broken, err
	if failure, ran := errors.AsType[*commandError](err); ran {
		look.Output = failure.output
		// A command that is killed, or a mistake in the file, is no bug in Kubernetes.
		if failure.code > 0 && failure.code != exitCannotRun && failure.code != exitNotFound {
			look.Answer, look.Err = judge.DoesNotHold, nil
		}
	}
	return look
}
