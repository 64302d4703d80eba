package explore

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"unique"
)

// pair is a trial with two upsets. A search can have millions, so they share their upsets and situations.
type pair struct {
	first, second unique.Handle[Upset]
	situation     unique.Handle[situation]
	lot           uint64 // drawn from the seed
	repeats       int    // how many pairs of the same situation come before it
}

func (p pair) upsets() []Upset { return []Upset{p.first.Value(), p.second.Value()} }

// situation is what pairs that are likely to end alike have in common.
type situation struct {
	firstKind string
	before    [2]Point // the calls that lead up to the second upset
	second    Upset
}

// pairs combines each upset that did no harm with a second one. The second's point comes from the trace of the first's
// trial, so it can be a call that the kubelet makes only to recover.
//
// Most pairs repeat each other: whichever call failed before, the pod's last container is started in the same way. So
// the order takes each situation once before it takes any twice. That needs only the single trials and the seed, and so
// it is the same after an interruption, and with any number of trials at once.
func (s *search) pairs() (all []pair) {
	for _, trial := range s.journal.trials {
		if len(trial.Upsets) != 1 || !s.Shard.has(trial.Upsets[0]) || !slices.Contains(s.Kinds, trial.Upsets[0].Kind) {
			continue
		}
		first, now := unique.Make(trial.Upsets[0]), situation{firstKind: trial.Upsets[0].Kind}
		for _, moment := range trial.Next {
			for _, second := range s.upsetsAt([]Moment{moment}) {
				now.second = second
				now.second.Skip = 0
				p := pair{first: first, second: unique.Make(second), situation: unique.Make(now)}
				p.lot = hash(fmt.Sprint(s.Seed, describe(p.upsets())))
				all = append(all, p)
			}
			moment.Node, moment.Skip = "", 0
			now.before = [2]Point{now.before[1], moment.Point}
		}
	}
	slices.SortFunc(all, func(a, b pair) int { return cmp.Compare(a.lot, b.lot) })
	tried := map[unique.Handle[situation]]int{}
	for i := range all {
		all[i].repeats = tried[all[i].situation]
		tried[all[i].situation]++
	}
	slices.SortStableFunc(all, func(a, b pair) int { return a.repeats - b.repeats })
	return all
}

// tryPairs runs the pairs that have no verdict yet, until the time is up.
func (s *search) tryPairs(ctx context.Context) error {
	left := slices.DeleteFunc(s.pairs(), func(p pair) bool { return s.journal.hasVerdict(p.upsets()) })
	return s.tryAll(ctx, "pairs", len(left), func(i int) []Upset { return left[i].upsets() })
}
