package invariant

import (
	"strings"
	"testing"

	"crib/lab/trace"
)

func TestOneIdentity(t *testing.T) {
	const (
		member = "pod a {metadata: {ownerReferences: [{kind: StatefulSet, controller: true}]}, spec: {containers: [{name: main}]}}"
		failed = "pod a {status: {phase: Failed}}"
		later  = "log .;log .;log .;log .;log .;" // the second node's story begins after the first's container
	)
	for old, isBroken := range map[string]bool{
		failed + ";gone a":                       true,
		failed + ";gone a;" + later + "exit 1 0": true,
		"exit 1 0;" + failed + ";gone a":         false,
		"gone a":                                 false, // by force
		"pod a {status: {phase: Failed, conditions: [{reason: DeletionByPodGC}]}};gone a": false,
	} {
		first, second := story(t, member, start, old), story(t, later+member, start)
		second.Node = "second"
		if breach := new(Checker).Check([]string{"one-identity"}, first, second); (breach != nil) != isBroken {
			t.Errorf("after %q: got %v", old, breach)
		}
	}
	plainPods := []History{story(t, plain, start, failed), story(t, later+plain, start)}
	plainPods[1].Node = "second"
	if breach := new(Checker).Check([]string{"one-identity"}, plainPods...); breach != nil {
		t.Error("for the pods of no StatefulSet:", breach)
	}
}

func TestWhatBearsOnANode(t *testing.T) {
	var all History
	for _, line := range []string{
		"first power-cut .", "first kube-stop kubelet", "first kube-stop etcd", "first partition .", "third partition .", "second reboot .",
	} {
		words := strings.Fields(line)
		all.Events = append(all.Events, trace.Event{Kind: trace.Node, Scope: trace.Scope{Node: words[0]}, Action: words[1], Text: words[2]})
	}
	var got []string
	for _, e := range all.On("second", "first").Events {
		got = append(got, e.Action+" "+e.Text)
	}
	if text := strings.Join(got, ", "); text != "kube-stop etcd, partition ., reboot ." {
		t.Error("got", text)
	}
}
