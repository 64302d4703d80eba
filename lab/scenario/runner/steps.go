package runner

import (
	"context"
	"fmt"
	"strings"

	"crib/lab/fault"
	"crib/lab/kube/objects"
	"crib/lab/kube/programs"
	"crib/lab/scenario"
)

// takeSteps starts the node, and takes each step until one goes wrong. It returns that step's line.
func (r *run) takeSteps(ctx context.Context) (line int, err error) {
	what := "a cluster"
	if !r.scenario.Cluster {
		what = "a node with no API server"
	}
	r.begin(0, scenario.Start, fmt.Sprintf("%s, with kubelet %s", what, Release(r.Programs[programs.Kubelet])))
	if err := r.start(ctx); err != nil {
		return 0, err
	}
	if len(r.scenario.Invariants) > 0 {
		r.pods = r.followPods(ctx)
	}
	for _, step := range r.scenario.StepsOf(r.Control) {
		r.begin(step.Line, step.Action, step.Summary())
		r.notePod(step)
		if err := r.take(ctx, step); err != nil {
			return step.Line, err
		}
	}
	return 0, nil
}

// Release returns a program's version, or the path of a build that reports none.
func Release(program programs.Program) string {
	if program.Version == (programs.Version{}) {
		return program.Path
	}
	return program.Version.String()
}

func (r *run) begin(line int, action scenario.Action, summary string) {
	step := scenario.StepTaken{Line: line, Action: action, Summary: summary, At: r.seconds()}
	r.steps = append(r.steps, step)
	r.send(update{Step: &step})
}

func (r *run) start(ctx context.Context) error {
	if err := r.startSandbox(ctx); err != nil {
		return err
	}
	if err := r.prepareCommands(); err != nil {
		return err
	}
	if r.scenario.RuntimeOnly {
		return nil
	}
	return r.startCluster(ctx)
}

func (r *run) take(ctx context.Context, step scenario.Step) error {
	switch step.Action {
	case scenario.Apply:
		return r.apply(ctx, step)
	case scenario.Fault:
		_, err := fault.Add.Do(ctx, r.node, step.Rule)
		return err
	case scenario.Run:
		return r.runCommand(ctx, step.Command, step.Timeout)
	default:
		return r.await(ctx, step)
	}
}

func (r *run) apply(ctx context.Context, step scenario.Step) error {
	ctx, cancel := context.WithTimeout(ctx, scenario.DefaultWithin)
	defer cancel()
	for _, object := range step.Objects {
		var err error
		if step.Static {
			err = r.applyStatic(ctx, object)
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
