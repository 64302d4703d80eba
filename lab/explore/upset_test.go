package explore

import (
	"slices"
	"strings"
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
	d, _ := newDraft(s, s.Invariants)
	names := map[string]bool{}
	for _, upset := range upsetsOf(s, event.Names()) {
		if upset.Method = "Allocate"; event.Name(upset.Kind).Row().IsRace() {
			upset.Of = "web"
		}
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
		if got := describe(search.upsetsAt(momentsOf(events))); got != want {
			t.Errorf("with --plugin %q: got %s\nwant %s", plugin, got, want)
		}
	}
}

func TestPointsOnSeveralNodes(t *testing.T) {
	reply := func(node, method, pod, plugin string) trace.Event {
		return trace.Event{Kind: trace.Reply, Scope: trace.Scope{Node: node, Method: method, PodName: pod, Plugin: plugin, Caller: trace.Kubelet}}
	}
	var got []Point
	for _, moment := range momentsOf([]trace.Event{
		reply("big", "RunPodSandbox", "db-0", ""), reply("big", "Allocate", "", "gpu"),
		reply("crib", "RunPodSandbox", "db-0", ""), reply("crib", "Allocate", "", "gpu"),
	}) {
		got = append(got, moment.Point)
	}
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

func TestARaceIsTriedWhereItCanChangeSomething(t *testing.T) {
	s, err := scenario.Parse("", "version: 1\ninvariants: all\nsteps: [run: ls]")
	if err != nil {
		t.Fatal(err)
	}
	of := func(kind trace.Kind, method, container, action string) trace.Event {
		scope := trace.Scope{Method: method, PodName: "web", ContainerName: container, Caller: trace.Kubelet}
		return trace.Event{Kind: kind, Action: action, Scope: scope}
	}
	ofNode := func(method, plugin string) trace.Event {
		return trace.Event{Kind: trace.Reply, Scope: trace.Scope{Method: method, Plugin: plugin, Caller: trace.Kubelet}}
	}
	moments := momentsOf([]trace.Event{
		ofNode("list pods", ""), of(trace.Object, "", "", trace.Added), ofNode("list configmaps", ""), ofNode("update leases", ""),
		ofNode("NodePrepareResources", "gpu"), of(trace.Reply, "RunPodSandbox", "", ""),
		of(trace.Step, "StartContainer", "main", trace.Started), of(trace.Reply, "StartContainer", "main", ""),
		of(trace.Reply, "patch pods/status", "", ""),
		of(trace.Step, "StartContainer", "main", trace.Exited), of(trace.Reply, "StopContainer", "main", ""),
	})
	for kind, want := range map[string]string{
		"exit": "exit of web/main after StartContainer web/main; exit of web/main before patch pods/status web; " +
			"exit of web/main after patch pods/status web; exit of web/main before StopContainer web/main",
		"edit-config": "", "edit-resources": "",
		"delete":  "delete of web before NodePrepareResources gpu; delete of web after NodePrepareResources gpu; delete before RunPodSandbox web; ",
		slow:      "slow before NodePrepareResources gpu; slow after NodePrepareResources gpu; slow before RunPodSandbox web; ",
		failure:   "error at list configmaps; error at NodePrepareResources gpu; ",
		lostReply: "lost-reply at NodePrepareResources gpu; ",
	} {
		search := search{Options: Options{Scenario: s}, upsets: upsetsOf(s, []string{kind})}
		got := strings.ReplaceAll(describe(search.upsetsAt(moments)), ", then", ";")
		if got != want && (!strings.HasSuffix(want, "; ") || !strings.HasPrefix(got, want)) {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestGroupsOfKinds(t *testing.T) {
	kinds, err := ParseKinds([]string{"edit", "races", "exit"})
	if got := strings.Join(kinds, " "); err != nil || got != "edit-image edit-resources edit-config delete force-delete recreate exit slow" {
		t.Errorf("got %s, %v", got, err)
	}
	if all, _ := ParseKinds([]string{"all"}); !slices.Contains(all, "clock") || slices.Contains(all, "pressure-none") {
		t.Errorf("all is %q", all)
	}
}

func TestTheUpsetsThatTakeLongestComeFirst(t *testing.T) {
	var kinds []string
	for _, u := range longestFirst([]Upset{{Kind: "reboot"}, {Kind: lostReply}, {Kind: "exit"}, {Kind: failure}}) {
		kinds = append(kinds, u.Kind)
	}
	if want := []string{lostReply, failure, "reboot", "exit"}; !slices.Equal(kinds, want) {
		t.Errorf("got %v", kinds)
	}
}
