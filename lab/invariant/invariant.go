// Package invariant checks a run of a kubelet against the promises of Kubernetes' documentation. It reads only a
// History, so it starts nothing and waits for nothing.
//
// Read invariant.go first, then history.go and replay.go. The checks are in lifecycle.go, policy.go, grace.go,
// probes.go, status.go, resources.go, drivers.go, nodes.go and data_race.go.
// What excuses a kubelet is in due.go and blocked.go.
package invariant

import (
	"cmp"
	"slices"
	"time"

	"crib/lab/trace"
)

// Invariant is a promise that holds whatever the pods are.
type Invariant struct {
	Name    string
	Promise string
	// An Eventual one may be broken for a while, as long as the kubelet is still at work.
	Eventual bool
	// NeedsAPI says that it checks nothing with a lone kubelet, and NeedsPod that it checks nothing without a pod.
	NeedsAPI, NeedsPod bool
	OfDrivers          bool                       // it is about the calls to CSI and DRA drivers
	OfNodes            bool                       // it checks nothing with one node
	check              func(*replay, Pod) *Breach // gets a zero Pod unless NeedsPod
}

// All lists the invariants, with the eventual ones last. docs/invariants.md gives the source and the limits of each.
var All = []Invariant{
	{
		Name: "no-panic", check: noPanic,
		Promise: "the kubelet does not crash by itself",
	},
	{
		Name: NoRace, check: noRace,
		Promise: "the kubelet has no data race",
	},
	{
		Name: "init-order", check: initOrder, NeedsPod: true,
		Promise: "in each sandbox, init containers succeed in order before an app container starts",
	},
	{
		Name: "one-instance", check: oneInstance, NeedsPod: true,
		Promise: "no two instances of a container run at once",
	},
	{
		Name: "one-identity", check: oneIdentity, NeedsAPI: true, NeedsPod: true, OfNodes: true,
		Promise: "a StatefulSet's pod never runs on two nodes at once, unless it was deleted by force",
	},
	{
		Name: "restart-policy", check: restartPolicy, NeedsPod: true,
		Promise: "no container is started again against its restart policy",
	},
	{
		Name: "monotonic", check: monotonic, NeedsAPI: true, NeedsPod: true,
		Promise: "a restart count never falls, and a finished pod never leaves its phase",
	},
	{
		Name: Probes, check: probes, NeedsPod: true,
		Promise: "a container is neither started nor ready before its probe has passed",
	},
	{
		Name: "exclusive", check: exclusive, NeedsPod: true,
		Promise: "no device or exclusive CPU is held twice",
	},
	{
		Name: "grace", check: grace, NeedsAPI: true, NeedsPod: true,
		Promise: "a deleted pod's containers get their preStop hook and their grace period",
	},
	{
		Name: "volume-order", check: volumeOrder, NeedsAPI: true, OfDrivers: true,
		Promise: "a volume is staged before it is published, and unpublished before it is unstaged",
	},
	{
		Name: "in-use", check: inUse, NeedsAPI: true, NeedsPod: true, OfDrivers: true,
		Promise: "no volume is unpublished, and no claim unprepared, while a container uses it",
	},
	{
		Name: "same-answer", check: sameAnswer, Eventual: true, NeedsAPI: true, OfDrivers: true,
		Promise: "a driver gives a repeated call the same answer, and stands by what it has answered",
	},
	{
		Name: "released", check: released, Eventual: true, NeedsAPI: true, NeedsPod: true, OfDrivers: true,
		Promise: "a deleted pod's volumes are unpublished and unstaged, and its claims unprepared",
	},
	{
		Name: "converges", check: converges, Eventual: true, NeedsPod: true,
		Promise: "once things are quiet, the status agrees with the runtime, and what should run does",
	},
	{
		Name: "no-leak", check: noLeak, Eventual: true, NeedsPod: true,
		Promise: "a deleted pod leaves no running container, sandbox, volume or exclusive CPU",
	},
}

// Names returns the name of each invariant.
func Names() (names []string) {
	for _, invariant := range All {
		names = append(names, invariant.Name)
	}
	return names
}

// Breach is a broken promise.
type Breach struct {
	Invariant
	// How describes the breach. It names no pod or container, so that breaches with one cause have the same text.
	How            string
	Pod, Container string
	Events         []trace.Event // that show it
	Output         string        // of the kubelet's, that shows it
	Driver         string        // the one that is to blame, or "" for the kubelet
	isFinal        bool          // nothing can put it right, although its invariant is eventual

	// Due is the end of a wait that the kubelet makes on purpose, such as a grace period, or zero. An eventual breach
	// does not count before then.
	Due time.Time
	// Blocked says why the breach cannot be blamed on the kubelet, as when the scenario has stopped the kubelet. For
	// an invariant that is not eventual, the only such reason is a fault that has edited the runtime's replies.
	Blocked string
}

func (b *Breach) Error() string {
	text := b.Name + " is broken: " + b.How
	switch {
	case b.Container != "":
		text += " (" + b.Pod + "/" + b.Container + ")"
	case b.Pod != "":
		text += " (" + b.Pod + ")"
	}
	return text
}

// Check returns a breach of one of the named invariants, or nil. It prefers a breach that is not eventual, then
// one by a driver, from which the kubelet's may follow, and then the one that is due first.
func (c *Checker) Check(names []string, ofEachNode ...History) *Breach {
	replays := c.catchUp(ofEachNode)
	var breaches []*Breach
	for i, r := range replays {
		r.otherNodes = slices.Concat(replays[:i], replays[i+1:])
		breaches = append(breaches, r.breaches(names)...)
	}
	if len(breaches) == 0 {
		return nil
	}
	return slices.MinFunc(breaches, func(a, b *Breach) int {
		return cmp.Or(falseFirst(a.Eventual, b.Eventual), falseFirst(a.Driver == "", b.Driver == ""),
			a.Due.Compare(b.Due), falseFirst(a.Blocked != "", b.Blocked != ""))
	})
}

func (r *replay) breaches(names []string) (breaches []*Breach) {
	for _, invariant := range All {
		if !slices.Contains(names, invariant.Name) {
			continue
		}
		pods := r.Pods
		if !invariant.NeedsPod {
			pods = []Pod{{}}
		}
		for _, pod := range pods {
			breach := invariant.check(r, pod)
			if breach == nil {
				continue
			}
			breach.Invariant = invariant
			breach.Eventual = invariant.Eventual && !breach.isFinal
			if invariant.NeedsPod {
				breach.Blocked = cmp.Or(breach.Blocked, r.editedStatus(pod))
			}
			breaches = append(breaches, breach)
		}
	}
	return breaches
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	default:
		return 1
	}
}
