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

	"crib/lab/event"
	"crib/lab/scenario"
)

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
