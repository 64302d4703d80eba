package runner

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"crib/lab/clock"
	"crib/lab/event"
	"crib/lab/fault"
	"crib/lab/objects"
	"crib/lab/programs"
	"crib/lab/runtimes"
	"crib/lab/scenario"
	"crib/lab/scenario/judge"
)

// takeAll starts the node, takes the steps, and returns what the verdict rests on.
func (r *run) takeAll(ctx context.Context) (all judge.Run) {
	what := "a cluster"
	if !r.scenario.Cluster {
		what = "a node with no API server"
	} else if added := len(r.scenario.AddedNodes()); added > 0 {
		what = fmt.Sprint("a cluster of ", 1+added, " nodes")
	}
	what += ", with kubelet " + Release(r.Programs[programs.Kubelet])
	if other := runtimes.Of(r.Config.Options); other.Exists() {
		what += " on " + other.String()
	}
	r.begin(0, scenario.Start, what)
	untilRuled, slowDown := context.WithCancel(ctx)
	defer slowDown()
	err := r.start(ctx)
	if err == nil {
		err = r.hurry(untilRuled)
	}
	if err != nil {
		return judge.Run{Steps: rulingOn(err)}
	}
	stepsEnded := r.followInvariants(ctx)
	var lastChange time.Time
	all.Steps, lastChange = r.takeSteps(ctx)
	all.Invariants = stepsEnded(lastChange)
	all.Faults, all.Refusals = r.faultOutcomes(ctx), r.refusals()
	return all
}

// takeSteps takes each step until one goes wrong. It also returns the end of the last that may have changed something.
func (r *run) takeSteps(ctx context.Context) (_ judge.Ruling, lastChange time.Time) {
	for _, step := range r.scenario.StepsOf(r.Control) {
		r.begin(step.Line, step.Action, step.Summary())
		ruling, isVoid := r.takeDespiteUpsets(ctx, step)
		if !step.OnlyLooks() {
			lastChange = time.Now()
		}
		if isVoid {
			break
		}
		if ruling.Verdict != scenario.Pass {
			return ruling, lastChange
		}
	}
	return rulingOn(r.awaitUpsets(ctx)), lastChange
}

// Release returns a program's version, or the path of a build that reports none.
func Release(program programs.Program) string {
	if program.Version == (programs.Version{}) {
		return program.Path
	}
	return program.Version.String()
}

func (r *run) begin(line int, action scenario.Action, summary string) {
	step := scenario.StepTaken{Line: line, Action: action, Summary: summary, At: seconds(time.Since(r.began))}
	r.steps = append(r.steps, step)
	r.send(update{Step: &step})
}

func (r *run) start(ctx context.Context) error {
	if err := r.startSandbox(ctx); err != nil {
		return err
	}
	if err := r.setTime(ctx); err != nil {
		return err
	}
	if err := r.prepareCommands(); err != nil {
		return err
	}
	if err := r.loadImages(ctx); err != nil {
		return err
	}
	if r.scenario.RuntimeOnly {
		return nil
	}
	return r.startCluster(ctx)
}

func (r *run) take(ctx context.Context, step scenario.Step) (ruling judge.Ruling) {
	r.step = step
	r.notePod(step)
	if step.Condition.Fault == "" && (step.Action == scenario.Wait || step.Action == scenario.Expect) {
		ruling = r.await(ctx, step)
	} else {
		ruling = rulingOn(r.act(ctx, step))
	}
	ruling.Line = step.Line
	return ruling
}

// act takes a step that needs no judge, since it either works or does not.
func (r *run) act(ctx context.Context, step scenario.Step) (err error) {
	switch step.Action {
	case scenario.Apply:
		err = r.apply(ctx, step)
	case scenario.Do:
		_, err = event.Happen(ctx, r.layout, event.Request{Event: step.Event})
	case scenario.Fault:
		err = r.addFault(ctx, step)
	case scenario.Release:
		_, err = fault.Release.Do(ctx, r.node, []fault.Ref{fault.Ref(step.RuleName)})
	case scenario.Clear:
		_, err = fault.Clear.Do(ctx, r.node, []fault.Ref{fault.Ref(step.RuleName)})
	case scenario.Wait:
		c := step.Condition
		request := fault.WaitRequest{Rules: []fault.Ref{fault.Ref(c.Fault)}, Hits: c.Hits, Timeout: c.Within}
		_, err = fault.Wait.Do(ctx, r.node, request)
	default:
		err = r.runCommand(ctx, step.Command, step.Timeout, clock.RunsCommand)
	}
	return err
}

// rulingOn turns the result of an action into a ruling. An error gives no verdict, since it says nothing about
// Kubernetes.
func rulingOn(err error) judge.Ruling {
	if err == nil {
		return judge.Passed
	}
	ruling := judge.NoVerdict("%v", err)
	if failure, ok := errors.AsType[*commandError](err); ok {
		ruling.Look.Output = failure.output
	}
	return ruling
}

func (r *run) apply(ctx context.Context, step scenario.Step) error {
	ctx, cancel := context.WithTimeout(ctx, scenario.DefaultWithin)
	defer cancel()
	for _, object := range step.Objects {
		var err error
		if step.Static {
			err = r.applyStatic(ctx, step.Line, object)
		} else {
			err = r.objects.Apply(ctx, object.JSON)
		}
		if err != nil {
			return fmt.Errorf("apply %s/%s: %w", strings.ToLower(object.Kind), object.Metadata.Name, err)
		}
	}
	return nil
}

// notePod remembers the pod that a step names, since a later step that fails is likely to be about it.
func (r *run) notePod(step scenario.Step) {
	for _, object := range step.Objects {
		if object.Kind == "Pod" {
			r.pod = objects.Ref{Kind: "pod", Name: object.Metadata.Name}
		}
	}
	if ref := step.Condition.Object; scenario.IsPod(ref) && ref.Name != "" {
		r.pod = objects.Ref{Kind: "pod", Name: ref.Name}
	}
}
