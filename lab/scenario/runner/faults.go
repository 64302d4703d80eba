package runner

import (
	"context"
	"slices"

	"crib/internal/rpc"
	"crib/lab/fault"
	"crib/lab/scenario"
	"crib/lab/scenario/judge"
)

// addedFault is a fault step that the run has taken.
type addedFault struct {
	scenario.Step
	id int
}

func (r *run) addFault(ctx context.Context, step scenario.Step) error {
	add := fault.Add
	if step.Upset {
		add = fault.AddUpset
	}
	rule, err := add.Do(ctx, r.node, step.Rule)
	if err != nil {
		return err
	}
	if r.faults = append(r.faults, addedFault{step, rule.ID}); step.Upset {
		r.followUpset(context.WithoutCancel(ctx), rule)
	}
	return nil
}

// faultOutcomes says whether each fault step's rule has hit. It asks both the node and the trace, since the node
// forgets a rule that is cleared, and the trace may lag behind the node.
func (r *run) faultOutcomes(ctx context.Context) (outcomes []judge.Fault) {
	if len(r.faults) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, gatherTimeout)
	defer cancel()
	rules, _ := fault.List.Do(ctx, r.node, rpc.None{}) // a step may have stopped the sandbox
	podsHaveChanged := r.hasUpset(ctx, upset.changesPods)
	for _, f := range r.faults {
		f.Optional = f.Optional || podsHaveChanged && !f.Upset
		traced := r.timeline.hitsOf(f.id)
		outcome := judge.Fault{Line: f.Line, Optional: f.Optional, Hit: traced.any, Problem: traced.problem}
		if i := slices.IndexFunc(rules, func(rule fault.State) bool { return rule.ID == f.id }); i >= 0 {
			outcome.Hit, outcome.Problem = rules[i].Hits > 0, rules[i].Problem
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes
}
