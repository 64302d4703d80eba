package explore

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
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

func TestFindingsAreGroupedAndShrunk(t *testing.T) {
	o := options(t, t.TempDir())
	o.For = time.Hour
	result, _ := searched(t, o)
	if result.Verdict() != scenario.Fail || len(result.Findings) != 2 {
		t.Fatalf("got %+v", result.Findings)
	}
	for i, want := range []string{
		`[init-order] [StartContainer --pod 'job-?????' --container 'main' --caller kubelet --do power-cut`,
		`[converges] [RunPodSandbox --pod 'job-?????' --caller kubelet --do reboot`,
	} {
		found, err := scenario.Load(result.Findings[i].File)
		if err != nil {
			t.Fatal(err)
		}
		var steps []string
		for _, step := range found.Steps {
			steps = append(steps, step.Summary())
		}
		if got := fmt.Sprint(found.Invariants, steps); !strings.HasPrefix(got, want) || len(steps) != i+4 || !found.Mentions("needed") {
			t.Errorf("got %s\nwant %s, and of the steps only the one that is needed, and the two that wait", got, want)
		}
	}
}

func TestAFindingOfFastTimeIsProvedInRealTime(t *testing.T) {
	for _, c := range []struct {
		jumped              time.Duration
		isReal              bool
		hasFile, isOnlyFast bool
	}{
		{jumped: 14 * time.Minute, isReal: true, hasFile: true},
		{jumped: 14 * time.Minute, isOnlyFast: true},
		{jumped: 15 * time.Minute, hasFile: true, isOnlyFast: true},
	} {
		o := options(t, t.TempDir())
		o.Run = func(ctx context.Context, source string, how How) (scenario.Outcome, scenario.Evidence) {
			outcome, evidence := fakeRun(ctx, source, how)
			if !how.InRealTime {
				outcome.Jumped = c.jumped.Seconds()
			} else if !c.isReal {
				outcome = scenario.Outcome{Verdict: scenario.Pass}
			}
			return outcome, evidence
		}
		for range 2 { // the second search reads what the first has written
			result, _ := searched(t, o)
			if f := result.Findings[0]; (f.File != "") != c.hasFile || f.IsOnlyFast != c.isOnlyFast {
				t.Errorf("%+v: got the file %q, and IsOnlyFast %t", c, f.File, f.IsOnlyFast)
			}
		}
	}
}

// interrupter presses Ctrl-C when the trials are over.
type interrupter struct {
	counter
	cancel func()
}

func (i *interrupter) Shrinking(string) { i.cancel() }

func TestAnInterruptedFindingIsLeftToTheNextSearch(t *testing.T) {
	o := options(t, t.TempDir())
	ctx, cancel := context.WithCancel(t.Context())
	o.Observer = &interrupter{cancel: cancel}
	result, err := Search(ctx, o)
	if err != nil || !result.Findings[0].IsUnfinished {
		t.Fatalf("got %+v, %v", result.Findings, err)
	}
	result, trials := searched(t, o)
	if f := result.Findings[0]; trials != 0 || f.IsUnfinished || f.File == "" {
		t.Errorf("after %d more trials, got %+v", trials, f)
	}
}

func TestShardsSplitTheTrialsAndMerge(t *testing.T) {
	merged, total := t.TempDir(), 0
	for index := range 3 {
		o := options(t, t.TempDir())
		o.Shard = Shard{index, 3}
		_, trials := searched(t, o)
		total += trials
		name := fmt.Sprintf("trials-%d-of-3.jsonl", index)
		if err := os.Rename(filepath.Join(o.Out, name), filepath.Join(merged, name)); err != nil || trials == 0 {
			t.Fatal(trials, err)
		}
	}
	result, trials := searched(t, options(t, merged))
	if total != singles || trials != 0 || len(result.Trials) != singles || len(result.Findings) != 1 {
		t.Errorf("the shards ran %d and the merge %d, which gave %+v", total, trials, result)
	}
}

func TestASearchGoesOnFromATornJournal(t *testing.T) {
	o := options(t, t.TempDir())
	searched(t, o)
	path := filepath.Join(o.Out, "trials-0-of-1.jsonl")
	text, _ := os.ReadFile(path)
	if err := os.WriteFile(path, text[:len(text)-20], 0o600); err != nil {
		t.Fatal(err)
	}
	for _, want := range []int{1, 0} {
		if result, trials := searched(t, o); trials != want || len(result.Trials) != singles {
			t.Errorf("it ran %d trials, want %d, and has %d", trials, want, len(result.Trials))
		}
	}
	o.Versions.Kubelet = "1.99.0"
	if _, err := Search(t.Context(), o); err == nil || !strings.Contains(err.Error(), "give another --out") {
		t.Errorf("with another kubelet: %v", err)
	}
}

func TestWhatShowsNothingIsNoFinding(t *testing.T) {
	failure := scenario.Outcome{Verdict: scenario.Fail, Problem: &scenario.Problem{Cause: "expect: x"}}
	for name, c := range map[string]struct {
		outcome scenario.Outcome // of each run that has an upset in its file
		hits    bool
	}{
		"it cannot be set up":    {scenario.Outcome{Verdict: scenario.None, Problem: &scenario.Problem{}}, true},
		"the upset never comes":  {failure, false},
		"the call is missed":     {scenario.Outcome{Verdict: scenario.None, Problem: &scenario.Problem{Missed: true}}, false},
		"the control fails, too": {failure, true},
	} {
		o := options(t, t.TempDir())
		o.Run = func(ctx context.Context, source string, how How) (scenario.Outcome, scenario.Evidence) {
			if !strings.Contains(source, "fault") {
				return fakeRun(ctx, source, how)
			}
			if c.hits {
				return c.outcome, scenario.Evidence{Trace: []trace.Event{{Kind: trace.Fault, Rule: fault.FirstUpsetID}}}
			}
			return c.outcome, scenario.Evidence{}
		}
		result, _ := searched(t, o)
		if files, _ := filepath.Glob(o.Out + "/*.yaml"); result.Verdict() != scenario.None || len(files) > 0 {
			t.Errorf("%s: got %s, and %q", name, result.Verdict(), files)
		}
	}
}

func TestTrialsWithNoVerdictAreTriedAgain(t *testing.T) {
	o := options(t, t.TempDir())
	o.Kinds = []string{failure, lostReply, string(event.KillKubelet)}
	stuck := scenario.Outcome{
		Verdict: scenario.None, Problem: &scenario.Problem{Line: 7, Reason: "no space left"},
		Steps: []scenario.StepTaken{{Action: scenario.Start}, {Line: 7, Action: scenario.Run, Summary: "needed"}},
	}
	for _, c := range []struct {
		stuckIf      string
		tried, stuck int
		verdict      scenario.Verdict
	}{
		{"StartContainer", 12, 8, scenario.None},
		{"Unavailable", 8, 2, scenario.Pass},
		{"never", 2, 0, scenario.Pass},
		{"fault", 0, 0, scenario.Pass},
	} {
		o.Run = func(ctx context.Context, source string, how How) (scenario.Outcome, scenario.Evidence) {
			if strings.Contains(source, c.stuckIf) {
				return stuck, scenario.Evidence{}
			}
			return fakeRun(ctx, source, how)
		}
		result, tried := searched(t, o)
		without := slices.Concat(result.WithoutVerdict()...)
		if tried != c.tried || len(without) != c.stuck || result.Verdict() != c.verdict || len(result.Trials) != 12 || result.Left != 0 {
			t.Errorf("stuck at %s: it tried %d, and got %s from %+v", c.stuckIf, tried, result.Verdict(), result)
		}
		if c.stuck > 0 && without[0].Why() != "run needed: no space left" {
			t.Errorf("got the reason %q", without[0].Why())
		}
	}
}

// Version 1 of the journal must always open. This line is from a kubelet that reported v1.37.0-alpha.1.
func TestVersion1Journal(t *testing.T) {
	o := options(t, t.TempDir())
	o.Versions.Kubelet = "1.37.0-alpha.1"
	const line = `{"version":1,"search":"c4470efba09e58c4","upsets":[{"method":"RunPodSandbox","pod":"job-?????","kind":"error"}],"verdict":"pass"}`
	if err := os.WriteFile(filepath.Join(o.Out, "trials-0-of-1.jsonl"), []byte(line+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, trials := searched(t, o); trials != singles-1 {
		t.Errorf("it ran %d trials, want %d", trials, singles-1)
	}
	o.Versions.Kubelet = "1.37.0-alpha.2"
	if _, err := Search(t.Context(), o); err == nil {
		t.Error("the folder took the trials of another build")
	}
}

func TestAFindingIsConfirmedElsewhere(t *testing.T) {
	always := func(outcome scenario.Outcome) RunFunc {
		return func(context.Context, string, How) (scenario.Outcome, scenario.Evidence) {
			return outcome, scenario.Evidence{}
		}
	}
	o := options(t, t.TempDir())
	searched(t, o)
	for _, c := range []struct {
		Confirmer
		want      string
		isWritten bool
	}{
		{Confirmer{"a", always(scenario.Outcome{Verdict: scenario.None, Problem: &scenario.Problem{Reason: "broken"}})}, "On a it has no verdict: broken", false},
		{Confirmer{"a", fakeRun}, "On a it is confirmed: it failed 3 of 3 runs, and its control passed.", true},
		{Confirmer{"a", nil}, "On a it is confirmed: it failed 3 of 3 runs, and its control passed.", true}, // the file has it by now
		{Confirmer{"b", always(scenario.Outcome{Verdict: scenario.Pass})}, "On b it is NOT confirmed: it failed none of 3 runs in this way.", true},
	} {
		o.Confirm = &c.Confirmer
		result, _ := searched(t, o)
		f := result.Findings[0]
		if f.Elsewhere != c.want {
			t.Errorf("got %q, want %q", f.Elsewhere, c.want)
		}
		for _, path := range []string{f.File, beside(f.File, ".html"), beside(f.File, ".md")} {
			if text, err := os.ReadFile(path); err != nil || strings.Contains(string(text), c.want) != c.isWritten {
				t.Errorf("%s: %v; want it to have %q: %v", path, err, c.want, c.isWritten)
			}
		}
	}
}

func TestASearchGoesByTheScenariosFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	write := func(name, text string) {
		if err := errors.Join(os.MkdirAll("in", 0o700), os.WriteFile("in/"+name, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	write("image.tar", "one")
	o := options(t, "out/here")
	var err error
	if o.Scenario, err = scenario.Parse("in/workload.yaml", workload+"images: [image.tar]\n"); err != nil {
		t.Fatal(err)
	}
	o.Run = func(ctx context.Context, source string, how How) (scenario.Outcome, scenario.Evidence) {
		return fakeRun(ctx, strings.Replace(source, "image.tar", "in/image.tar", 1), how)
	}
	result, _ := searched(t, o)
	if found, err := scenario.Load(result.Findings[0].File); err != nil || fmt.Sprint(found.Images) != "[in/image.tar]" {
		t.Errorf("the finding has lost its image: %v", err)
	}
	write("image.tar", "two")
	if _, err := Search(t.Context(), o); err == nil {
		t.Error("the folder took the trials of another image")
	}
}

func TestAJournalFromBeforeAnInvariantGoesOn(t *testing.T) {
	o := options(t, t.TempDir())
	searched(t, o)
	for _, later := range []string{"released", "one-identity", "probes"} {
		o.Invariants = append(o.Invariants, later)
		if _, trials := searched(t, o); trials != 0 {
			t.Errorf("with %s, it ran %d trials again", later, trials)
		}
	}
}

func TestTheReportHasEachFinding(t *testing.T) {
	o := options(t, t.TempDir())
	o.For, o.Report = time.Hour, filepath.Join(t.TempDir(), "bugs.md")
	for range 2 {
		result, _ := searched(t, o)
		text, err := os.ReadFile(o.Report)
		if err != nil || strings.Count(string(text), "### What happened?") != 2 || !strings.Contains(string(text), "converges: pair") {
			t.Errorf("%v:\n%s", err, text)
		}
		if err := os.Remove(beside(result.Findings[1].File, ".md")); err != nil { // as in a folder of version 1
			t.Fatal(err)
		}
	}
}

func TestADataRaceIsAFindingThatHidesNoOther(t *testing.T) {
	race := func(one, other string) string {
		return "WARNING: DATA RACE\nRead at 0x1 by goroutine 1:\n  k8s.io/" + one + "()\n      a.go:1\n\n" +
			"Previous write at 0x1 by goroutine 2:\n  k8s.io/" + other + "()\n      a.go:2\n==================\n"
	}
	o := options(t, t.TempDir())
	o.Invariants = append(o.Invariants, "no-race")
	o.Run = func(ctx context.Context, source string, how How) (scenario.Outcome, scenario.Evidence) {
		outcome, evidence := fakeRun(ctx, source, how)
		evidence.KubeletLog = race("always.A", "always.B")
		if strings.Contains(source, "kill-kubelet") && !strings.Contains(source, "no-race") {
			evidence.KubeletLog = race("always.B", "always.A") + race("rare.A", "rare.B")
		}
		return outcome, evidence
	}
	for range 2 {
		result, _ := searched(t, o)
		var got []string
		for _, f := range result.Findings {
			text, _ := os.ReadFile(beside(f.File, ".md"))
			got = append(got, fmt.Sprint(f.Cause, " ", len(f.Trials), " ", strings.Contains(string(text), "Previous write")))
		}
		slices.Sort(got)
		want := []string{
			"init-order: single 2 false",
			"no-race: a data race between always.A and always.B 31 true",
			"no-race: a data race between rare.A and rare.B 6 true",
		}
		if !slices.Equal(got, want) || len(result.Trials) != singles {
			t.Errorf("got %d trials, and %q", len(result.Trials), got)
		}
	}
}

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

func TestARaceHasAFindingOfItsOwn(t *testing.T) {
	o := options(t, t.TempDir())
	o.Kinds = []string{"power-cut", "delete"}
	o.Run = func(ctx context.Context, source string, how How) (scenario.Outcome, scenario.Evidence) {
		return fakeRun(ctx, strings.Replace(source, "do: delete", "do: power-cut", 1), how)
	}
	result, _ := searched(t, o)
	files, _ := filepath.Glob(o.Out + "/init-order-single-*.yaml")
	if len(result.Findings) != 2 || len(files) != 2 {
		t.Errorf("got %v, in %q", result.Findings, files)
	}
}
