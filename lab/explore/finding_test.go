package explore

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"crib/lab/fault"
	"crib/lab/scenario"
	"crib/lab/trace"
)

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

type fakePool struct{}

func (fakePool) Close() error { return nil }
func (fakePool) Run(ctx context.Context, source string) (scenario.Outcome, scenario.Evidence) {
	return fakeRun(ctx, source, How{})
}

func TestARareFailureNeedsManyControls(t *testing.T) {
	for _, needsUpset := range []bool{true, false} {
		o := options(t, t.TempDir())
		o.Pool = fakePool{} // so that Run has only the repeats and the controls
		var runs, controls atomic.Int32
		o.Run = func(ctx context.Context, source string, how How) (scenario.Outcome, scenario.Evidence) {
			outcome, evidence := fakeRun(ctx, source, How{})
			fails := !how.Control && runs.Add(1)%repeats == 0 || how.Control && !needsUpset && controls.Add(1)%10 == 0
			if !fails {
				outcome = scenario.Outcome{Verdict: scenario.Pass}
			}
			return outcome, evidence
		}
		result, _ := searched(t, o)
		f := result.Findings[0]
		text, _ := os.ReadFile(f.File)
		isWritten := strings.Contains(string(text), "failed 1 of 3 runs, and its control passed 20 times")
		if isWritten != needsUpset || (f.File != "") != needsUpset || f.NeedsNoUpset == needsUpset {
			t.Errorf("needs its upset: %v; got NeedsNoUpset %v, and the file %q", needsUpset, f.NeedsNoUpset, text)
		}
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
