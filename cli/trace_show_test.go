package cli

import (
	"context"
	"iter"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"crib/lab/trace"
	"crib/lab/trace/text"
)

func TestOnlyALiveTraceIsPrintedAsTimeGoesBy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		poll := trace.Event{Time: time.Now(), Kind: trace.Call, Scope: trace.Scope{Method: "Status"}, Polling: true}
		slowSource := func(context.Context) iter.Seq2[[]trace.Event, error] {
			return func(yield func([]trace.Event, error) bool) {
				yield([]trace.Event{poll}, nil)
				time.Sleep(time.Minute)
				yield([]trace.Event{poll}, nil)
			}
		}
		for live, want := range map[bool]int{false: 1, true: 2} {
			var out strings.Builder
			err := copyEvents(t.Context(), slowSource, live, &text.Printer{Out: &out}, func() {})
			if got := strings.Count(out.String(), "polled"); err != nil || got != want {
				t.Errorf("live %v: got %v and\n%s", live, err, out.String())
			}
		}
	})
}
