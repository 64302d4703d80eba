package diff

import (
	"cmp"
	"fmt"
	"slices"

	"crib/lab/trace"
)

// named returns the threads under names that are the same in each run. A lone node is not named, so that sandboxes of
// different names can be compared.
func (r *Run) named(withNodes bool) map[Subject][]Step {
	numbered, threads := r.numberedPods(), make(map[Subject][]Step, len(r.threads))
	for t, steps := range r.threads {
		of := cmp.Or(t.plugin, "the node")
		switch {
		case t.pod != "":
			of = "pod " + cmp.Or(numbered[t.pod], t.pod)
		case !withNodes || t.node == "":
		case t.plugin != "":
			of += " on node " + t.node
		default:
			of = "node " + t.node
		}
		threads[Subject{of, t.what}] = steps
	}
	return threads
}

// numberedPods replaces the random endings of generated names. Nodes start their pods in any order, as for a DaemonSet,
// so the numbers go to the first pod of each node, then to the second of each, and so on.
func (r *Run) numberedPods() map[string]string {
	type family struct{ stem, node string }
	type generated struct {
		family
		name  string
		place int
	}
	var pods []generated
	places := map[family]int{}
	for _, name := range r.pods {
		if f := (family{trace.RandomEnding().ReplaceAllString(name, ""), r.nodeOf[name]}); f.stem != name {
			places[f]++
			pods = append(pods, generated{f, name, places[f]})
		}
	}
	slices.SortFunc(pods, func(a, b generated) int { return cmp.Or(a.place-b.place, cmp.Compare(a.node, b.node)) })
	names, counts := map[string]string{}, map[string]int{}
	for _, pod := range pods {
		counts[pod.stem]++
		names[pod.name] = fmt.Sprintf("%s-#%d", pod.stem, counts[pod.stem])
	}
	return names
}
