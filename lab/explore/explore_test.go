package explore

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"crib/lab/event"
	"crib/lab/fault"
	"crib/lab/scenario"
	"crib/lab/trace"
)

const workload = `
version: 1
cluster: false
invariants: all
steps:
  - run: &spare spare
    trigger: true
  - run: needed
  - {run: only in a control, control: true}
  - run: *spare
  - wait: {run: quick enough}
  - expect: {run: also quick enough}
`

// fakeRun is a kubelet that starts a pod, and after a reboot removes a container. It has one bug that takes a single
// upset, and one that takes a pair. Both need the step "needed".
func fakeRun(_ context.Context, source string, how How) (scenario.Outcome, scenario.Evidence) {
	s, err := scenario.Parse("", source)
	if err != nil {
		panic(fmt.Sprint(err, "\n", source))
	}
	var evidence scenario.Evidence
	var cause string
	steps := s.StepsOf(how.Control)
	for calls, i := []string{"RunPodSandbox", "StartContainer", "StartContainer"}, 0; i < len(calls); i++ {
		scope := trace.Scope{Method: calls[i], Caller: trace.Kubelet, PodName: "job-x7k2p", ContainerName: "main"}
		skip := strings.Count(strings.Join(calls[:i], " "), calls[i])
		id := 1 + slices.IndexFunc(steps, func(step scenario.Step) bool {
			return step.Upset && step.Rule.Method == calls[i] && step.Rule.Skip == skip && scope.IsPod(step.Rule.Pod)
		})
		if id > 0 {
			evidence.Trace = append(evidence.Trace, trace.Event{Kind: trace.Fault, Rule: fault.FirstUpsetID + id - 1, Scope: scope})
			switch rule := steps[id-1].Rule; {
			case rule.Do == event.Reboot && calls[i] == "RunPodSandbox":
				calls = append(calls, "RemoveContainer")
			case rule.Do == event.PowerCut && calls[i] == "StartContainer" && skip == 1:
				cause = "init-order: single"
			case rule.Error != "" && calls[i] == "RemoveContainer":
				cause = "converges: pair"
			}
		}
		evidence.Trace = append(evidence.Trace, trace.Event{Kind: trace.Reply, Scope: scope, Faulted: id > 0})
	}
	upsets := slices.DeleteFunc(slices.Clone(steps), func(step scenario.Step) bool { return !step.Upset })
	if cause == "" && !allHit(len(upsets), evidence.Trace) {
		return scenario.Outcome{Verdict: scenario.None, Problem: &scenario.Problem{Missed: true}}, evidence
	}
	if cause == "" || !s.Mentions("needed") {
		return scenario.Outcome{Verdict: scenario.Pass}, evidence
	}
	return scenario.Outcome{Verdict: scenario.Fail, Problem: &scenario.Problem{Cause: cause, Reason: cause}}, evidence
}

// counter counts the trials of one search.
type counter struct{ trials int }

func (*counter) Began(string, int, time.Time) {}
func (*counter) Shrinking(string)             {}
func (*counter) PoolDropped(string)           {}
func (c *counter) Ended(Trial)                { c.trials++ }

func options(t *testing.T, out string) Options {
	s, err := scenario.Parse("workload.yaml", workload)
	if err != nil {
		t.Fatal(err)
	}
	kinds, _ := ParseKinds([]string{failure, lostReply, "crashes"})
	return Options{
		Scenario: s, Kinds: kinds, Invariants: []string{"init-order", "converges"}, Out: out,
		Shard: Shard{0, 1}, Parallel: 4, Run: fakeRun,
	}
}

// searched returns the result, and how many trials this search has run itself.
func searched(t *testing.T, o Options) (Result, int) {
	t.Helper()
	count := &counter{}
	o.Observer = count
	result, err := Search(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	return result, count.trials
}

const singles = 3 * 10 // with no cluster there is nothing to disconnect from

func TestPairsGoByTheSeedAndTakeWhatIsNewFirst(t *testing.T) {
	order := func(seed uint64, parallel int) (names []string) {
		o := options(t, t.TempDir())
		o.Seed, o.Parallel = seed, parallel
		result, _ := searched(t, o)
		s := &search{Options: o, upsets: upsetsOf(o.Scenario, o.Kinds), journal: &journal{trials: result.Trials}}
		for _, pair := range s.pairs() {
			names = append(names, describe(pair.upsets()))
		}
		return names
	}
	names := order(1, 1)
	if !slices.Equal(names, order(1, 8)) || slices.Equal(names, order(2, 1)) {
		t.Error("the order must depend on the seed, and on nothing else")
	}
	// Only a reboot at the first call leads to RemoveContainer.
	if i := slices.IndexFunc(names, func(name string) bool { return strings.Contains(name, "error at RemoveContainer") }); i < 0 || i > len(names)/2 {
		t.Errorf("the new call is pair %d of %d", i, len(names))
	}
}
