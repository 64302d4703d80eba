package explore

import (
	"cmp"
	"fmt"
	"slices"
)

// pair is a trial with two upsets that is yet to be ranked.
type pair struct {
	upsets    []Upset
	situation string
	lot       uint64 // drawn from the seed
	repeats   int    // how many pairs of the same situation come before it
}

// pairs combines each upset that did no harm with a second one. The second's point comes from the trace of the first's
// trial, so it can be a call that the kubelet makes only to recover.
//
// Most pairs repeat each other: whichever call failed before, the pod's last container is started in the same way. So
// the order takes each situation once before it takes any twice. That needs only the single trials and the seed, and so
// it is the same after an interruption, and with any number of trials at once.
func (s *search) pairs() (trials [][]Upset) {
	var all []pair
	for _, first := range s.journal.trials {
		if len(first.Upsets) != 1 || !s.Shard.has(first.Upsets[0]) || !slices.Contains(s.Kinds, first.Upsets[0].Kind) {
			continue
		}
		s.eachSituation(first.Upsets[0].Kind, first.Next, func(second Upset, situation string) {
			upsets := []Upset{first.Upsets[0], second}
			all = append(all, pair{upsets: upsets, situation: situation, lot: hash(fmt.Sprint(s.Seed, describe(upsets)))})
		})
	}
	slices.SortFunc(all, func(a, b pair) int { return cmp.Compare(a.lot, b.lot) })
	tried := map[string]int{}
	for i := range all {
		all[i].repeats = tried[all[i].situation]
		tried[all[i].situation]++
	}
	slices.SortStableFunc(all, func(a, b pair) int { return a.repeats - b.repeats })
	for _, p := range all {
		trials = append(trials, p.upsets)
	}
	return trials
}

// eachSituation visits each upset at some moments, which follow an upset of a kind. Its situation is that kind, what
// it does, at which call, and the two calls before that.
func (s *search) eachSituation(kind string, moments []Moment, visit func(_ Upset, situation string)) {
	var before [2]string
	for _, moment := range moments {
		for _, upset := range s.upsetsAt([]Moment{moment}) {
			anyTime := upset
			anyTime.Skip = 0
			visit(upset, fmt.Sprint(kind, before, anyTime))
		}
		before = [2]string{before[1], moment.Method + " " + moment.Pod + "/" + moment.Container + moment.Plugin}
	}
}
