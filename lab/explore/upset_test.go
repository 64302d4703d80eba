package explore

import (
	"slices"
	"testing"

	"crib/lab/event"
	"crib/lab/scenario"
	"crib/lab/trace"
)

func TestEachEventIsAnUpset(t *testing.T) {
	const source = "version: 1\nnodes: 2\nnode: {devices: {a.test/gpu: 1}, dra-devices: {nic.test: 1}}\ninvariants: all\nsteps: [run: ls]"
	s, err := scenario.Parse("", source)
	if err != nil {
		t.Fatal(err)
	}
	d, _ := newDraft(source, s.Invariants)
	names := map[string]bool{}
	for _, upset := range upsetsOf(s, event.Names()) {
		upset.Method = "Allocate"
		d.upsets, names[upset.String()] = []Upset{upset}, true
		trial, err := scenario.Parse("", d.text())
		if err != nil {
			t.Fatalf("%v:\n%s", err, d.text())
		}
		rule := trial.Steps[0].Rule
		if string(rule.Do) != upset.Kind || rule.Device != upset.Device || rule.Do.Row().Undo != "" && rule.DownFor == 0 {
			t.Errorf("%v became %v", upset, rule)
		}
	}
	if want := 2 * (len(event.Table) + 6); len(names) != want { // five are tried on both devices, and one of those on a driver
		t.Errorf("the journal can tell %d upsets apart, want %d", len(names), want)
	}
}

func TestPointsOfDrivers(t *testing.T) {
	s, err := scenario.Parse("", "version: 1\nnode: {devices: {a.test/gpu: 1}}\ninvariants: all\nsteps: [run: ls]")
	if err != nil {
		t.Fatal(err)
	}
	var events []trace.Event
	for _, scope := range []trace.Scope{
		{Method: "Register", Plugin: "a.test/gpu", Caller: "crib-machine"},
		{Method: "Allocate", Plugin: "a.test/gpu", Caller: trace.Kubelet},
		{Method: "Register", Plugin: "own", Caller: "plugin"},
		{Method: "NodeGetCapabilities", Plugin: "own", Caller: trace.Kubelet},
		{Method: "NodeStageVolume", Plugin: "own", Caller: trace.Kubelet},
	} {
		events = append(events, trace.Event{Kind: trace.Reply, Scope: scope})
	}
	const ofDriver = "error at Register own, then kill-plugin after Register own, then error at NodeStageVolume own, " +
		"then kill-plugin before NodeStageVolume own, then kill-plugin after NodeStageVolume own"
	for plugin, want := range map[string]string{"": "error at Allocate a.test/gpu, then " + ofDriver, "own": ofDriver} {
		search := search{Options: Options{Scenario: s, Plugin: plugin}, upsets: upsetsOf(s, []string{failure, "kill-plugin"})}
		if got := describe(search.upsetsAt(pointsOf(events))); got != want {
			t.Errorf("with --plugin %q: got %s\nwant %s", plugin, got, want)
		}
	}
}

func TestPointsOnSeveralNodes(t *testing.T) {
	reply := func(node, method, pod, plugin string) trace.Event {
		return trace.Event{Kind: trace.Reply, Scope: trace.Scope{Node: node, Method: method, PodName: pod, Plugin: plugin, Caller: trace.Kubelet}}
	}
	got := pointsOf([]trace.Event{
		reply("big", "RunPodSandbox", "db-0", ""), reply("big", "Allocate", "", "gpu"),
		reply("crib", "RunPodSandbox", "db-0", ""), reply("crib", "Allocate", "", "gpu"),
	})
	want := []Point{
		{Method: "RunPodSandbox", Pod: "db-0", Node: "*"},
		{Method: "Allocate", Plugin: "gpu", Node: "big"},
		{Method: "RunPodSandbox", Pod: "db-0", Node: "*", Skip: 1},
		{Method: "Allocate", Plugin: "gpu"},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}
