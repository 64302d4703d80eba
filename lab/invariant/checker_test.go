package invariant

import (
	"reflect"
	"testing"

	"crib/lab/trace"
)

func TestEarlierChecksDoNotChangeALaterOne(t *testing.T) {
	for name, stories := range cases {
		for _, c := range stories {
			whole := story(t, c.lines...)
			all, kept := whole, Checker{}
			all.Events = nil
			for _, e := range whole.Events {
				elsewhere := trace.Event{Kind: trace.Node, Scope: trace.Scope{Node: "other"}, Action: trace.Boot}
				all.Events = append(all.Events, elsewhere, e)
				got, want := kept.Check(Names(), kept.On(all, "", "")), new(Checker).Check(Names(), all.On("", ""))
				if describe(got) != describe(want) || got != nil && !reflect.DeepEqual(got.Events, want.Events) {
					t.Fatalf("%s: got %q, want %q, at event %d of %q", name, describe(got), describe(want), len(all.Events)/2, c.lines)
				}
			}
		}
	}
}
