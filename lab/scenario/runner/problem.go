package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	core "k8s.io/api/core/v1"

	"crib/lab/objects"
	"crib/lab/scenario"
	"crib/lab/scenario/judge"
	"crib/lab/trace"
	"crib/lab/trace/text"
)

const (
	// lastEvents is how many of a pod's events, and of its calls, a Problem has.
	lastEvents = 8
	maxValue   = 1000
	// gatherTimeout bounds each look at a cluster that the scenario may have broken.
	gatherTimeout = 5 * time.Second
)

// explain turns a ruling into a Problem, with what a person would look up next, such as the pod's last events and
// calls.
func (r *run) explain(ctx context.Context, ruling judge.Ruling) *scenario.Problem {
	problem := &scenario.Problem{
		Line: ruling.Line, Reason: ruling.Reason, Missed: ruling.Missed, Output: ruling.Look.Output,
	}
	if breach := ruling.Breach; breach != nil {
		r.pod.Name = breach.Pod
		problem.Invariant, problem.Cause = breach.Name, breach.Name+": "+breach.How
		problem.Driver, problem.Output = breach.Driver, breach.Output
		problem.Expected, problem.Breach = breach.Promise, asLines(breach.Events)
	} else if ruling.Verdict == scenario.Fail {
		problem.Cause = "expect: " + r.step.Summary()
	}
	if ruling.Look.Answer != 0 {
		problem.Expected = r.step.Condition.String()
	}
	if ruling.Look.Input != nil {
		problem.LastSeen = r.step.Condition.Filter.Operands(ctx, ruling.Look.Input)
	}
	for i, operand := range problem.LastSeen {
		if len(operand.Value) > maxValue {
			problem.LastSeen[i].Value = strings.ToValidUTF8(operand.Value[:maxValue], "") + " ..."
		}
	}
	if ruling.Line > 0 {
		problem.Pod, problem.Events, problem.Calls = r.pod.Name, r.lastEvents(ctx), r.lastCalls()
	}
	return problem
}

// withoutAdvice drops an error's last line if that gives a command for the run's sandbox, which is about to be deleted.
func (r *run) withoutAdvice(reason string) string {
	if i := strings.LastIndexByte(reason, '\n'); i >= 0 && strings.Contains(reason[i:], " --name "+r.layout.Name) {
		return reason[:i]
	}
	return reason
}

// isAboutPod reports whether something that names a pod belongs in a Problem.
func (r *run) isAboutPod(name string) bool { return r.pod.Name == "" || isNamed(name, r.pod.Name) }

func (r *run) lastEvents(ctx context.Context) (lines []string) {
	events := list[core.Event](ctx, r.objects, "events")
	events = slices.DeleteFunc(events, func(e core.Event) bool { return !r.isAboutPod(e.InvolvedObject.Name) })
	// An event's times are in whole seconds. With etcd, a resource version is a number that grows with each write.
	slices.SortFunc(events, func(a, b core.Event) int {
		return cmp.Or(len(a.ResourceVersion)-len(b.ResourceVersion), cmp.Compare(a.ResourceVersion, b.ResourceVersion))
	})
	for _, e := range events[max(0, len(events)-lastEvents):] {
		line := fmt.Sprintf("%-7s %s: %.300s", e.Type, e.Reason, strings.TrimSpace(e.Message))
		if e.Count > 1 {
			line += fmt.Sprintf(" (%d times)", e.Count)
		}
		lines = append(lines, line)
	}
	return lines
}

// list returns all objects of a kind, or none if the cluster does not answer. It serves explanations, and never a
// verdict.
func list[T any](ctx context.Context, client *objects.Client, kind string) []T {
	if client == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, gatherTimeout)
	defer cancel()
	var all struct{ Items []T }
	for state, err := range client.Watch(ctx, objects.Ref{Kind: kind}) {
		if err == nil {
			_ = json.Unmarshal(state, &all)
		}
		break
	}
	return all.Items
}

// lastCalls returns the end of the trace: the replies that matter, the faults, and what happened to the node.
func (r *run) lastCalls() []string {
	events := slices.DeleteFunc(r.timeline.all(), func(e trace.Event) bool {
		matters := e.Kind == trace.Fault || e.Kind == trace.Reply && !e.Polling && e.Method != "ImageStatus"
		return e.Kind != trace.Node && (!matters || e.Plugin == "" && !r.isAboutPod(e.PodName))
	})
	return asLines(events)
}

// asLines shows the last few of the events.
func asLines(events []trace.Event) []string {
	var printed strings.Builder
	hasNodes := slices.ContainsFunc(events, func(e trace.Event) bool { return e.Node != NodeName })
	printer := text.Printer{Options: text.Options{Unfolded: true, Nodes: hasNodes}, Out: &printed}
	_ = printer.Print(events[max(0, len(events)-lastEvents):]) // a Builder takes every write
	return strings.FieldsFunc(printed.String(), func(r rune) bool { return r == '\n' })
}
