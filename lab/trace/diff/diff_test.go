package diff

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"crib/lab/trace"
)

// run starts the containers of each pod in order. Ids, generated names, polls and how the pods interleave depend on the seed.
func run(seed uint64, pods map[string][]string) *Run {
	random, r, now := rand.New(rand.NewPCG(seed, 0)), NewRun(), time.Unix(int64(seed), 0)
	ending := "-" + strings.Repeat(string("bcdfg"[random.IntN(5)]), 5)
	for len(pods) > 0 {
		for pod, containers := range pods {
			if random.IntN(2) == 0 {
				continue
			}
			now = now.Add(time.Duration(random.IntN(1e9)))
			scope := trace.Scope{Call: random.Uint64(), Method: "ListContainers"}
			r.Add(trace.Event{Kind: trace.Reply, Time: now, Scope: scope, Code: "OK", Polling: true})
			scope.Method, scope.PodName, scope.ContainerName = "StartContainer", pod+ending, containers[0]
			for range 1 + random.IntN(3) {
				r.Add(trace.Event{Kind: trace.Reply, Time: now, Scope: scope, Code: "Unavailable"})
			}
			r.Add(trace.Event{Kind: trace.Reply, Time: now, Scope: scope, Code: "OK"})
			if pods[pod] = containers[1:]; len(containers) == 1 {
				delete(pods, pod)
			}
		}
	}
	return r
}

func TestRunsOfOneScenarioAgree(t *testing.T) {
	pods := func() map[string][]string { return map[string][]string{"web": {"a", "b", "c"}, "db": {"a", "a"}} }
	for seed := range uint64(50) {
		if differences := Compare(run(seed, pods()), run(seed+1, pods())); len(differences) > 0 {
			t.Fatalf("seed %d: %+v", seed, differences)
		}
	}
}

func TestRunsPartAtTheFirstDifference(t *testing.T) {
	good := run(1, map[string][]string{"web": {"a", "<b>\x1b", "c"}, "db": {"a"}})
	bad := run(2, map[string][]string{"web": {"a", "c"}, "db": {"a"}})
	result := Result{"good", "bad", Compare(good, bad)}
	if len(result.Differences) != 1 || result.Differences[0].B[0].Text != "StartContainer c failed: Unavailable" {
		t.Fatalf("got %+v", result.Differences)
	}
	var text, page strings.Builder
	if result.WriteText(&text) != nil || !strings.Contains(text.String(), `part first in pod web-#1, calls`) ||
		!strings.Contains(text.String(), `StartContainer <b>\u001b failed`) {
		t.Errorf("got:\n%s", &text)
	}
	if result.WriteHTML(&page) != nil || !strings.Contains(page.String(), "&lt;b&gt;") || strings.Contains(page.String(), "<b>") {
		t.Errorf("got:\n%s", &page)
	}
}

// on takes events such as "NODE KIND WHAT", with the pod or the plugin after them.
func on(events string) *Run {
	r := NewRun()
	for line := range strings.SplitSeq(events, ";") {
		words := append(strings.Fields(line), "")
		e := trace.Event{Kind: trace.Reply, Scope: trace.Scope{Node: words[0], Method: words[2], PodName: words[3]}}
		switch words[1] {
		case "node":
			e.Kind, e.Action = trace.Node, words[2]
		case "plugin":
			e.Plugin, e.PodName = words[3], ""
		case "api", "faulted":
			e.From, e.Method, e.Faulted = trace.API, "patch "+words[2], words[1] == "faulted"
		}
		r.Add(e)
	}
	return r
}

func TestNodesAndRequests(t *testing.T) {
	for _, c := range []struct{ a, b, want string }{
		{"a node reboot", "b node reboot", ""},
		{"a node boot;b node boot;a node reboot", "a node boot;b node boot;b node reboot", "node a, events;node b, events"},
		{"a node reboot;b node power-cut", "b node power-cut;a node reboot", ""},
		{"a plugin X csi;b plugin Y csi", "b plugin Y csi;a plugin X csi", ""},
		{"a plugin X csi;b plugin Y csi", "b plugin X csi;a plugin X csi", "csi on node b, calls"},
		{"a call X web;b node boot", "b call X web;b node boot", ""},
		{"a call X ds-bbbbb;b call Y ds-ccccc", "b call Y ds-ddddd;a call X ds-fffff", ""},
		{"a call X ds-bbbbb;b call Y ds-ccccc", "a call X ds-bbbbb;a call X ds-ddddd;b call Y ds-ccccc", "pod ds-#3, calls"},
		{"a call X web;a api pods/status web", "a api pods/status web;a api nodes;a call X web", ""},
		{"a faulted pods/status web", "a faulted pods/status web;a faulted pods/status web", ""},
		{"a call X web", "a faulted pods/status web;a call X web", "pod web, patch pods/status"},
	} {
		var got []string
		for _, d := range Compare(on(c.a), on(c.b)) {
			got = append(got, d.String())
		}
		if strings.Join(got, ";") != c.want {
			t.Errorf("%q against %q: got %q, want %q", c.a, c.b, got, c.want)
		}
	}
}
