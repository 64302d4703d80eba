package jq

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"crib/internal/cause"
)

func TestASessionFollowsItsInput(t *testing.T) {
	var s Session
	defer s.Close()
	random, parts := rand.New(rand.NewPCG(1, 2)), []json.RawMessage{}
	for range 300 {
		from := random.IntN(len(parts) + 1)
		to := min(len(parts), from+random.IntN(3))
		var added []json.RawMessage
		for range random.IntN(3) { // few values, so that a part often equals its neighbour
			added = append(added, []byte([]string{"1", `{"a":[2]}`, "[3]"}[random.IntN(3)]))
		}
		parts = slices.Concat(parts[:from], added, parts[to:])
		input := Input{parts, "{items: .}"}
		// What one filter does to its input must not reach the next.
		if _, err := s.Run(t.Context(), compile(t, `(.. | arrays) += [0] | del(.items[0]), (.items | sort)`), input); err != nil {
			t.Fatal(err)
		}
		got, err := s.Run(t.Context(), compile(t, ".items"), input)
		if want, _ := json.Marshal(parts); err != nil || string(got[0]) != string(want) {
			t.Fatalf("got %s and %v, want %s", got, err, want)
		}
	}
}

func TestOnlyWhatIsNewIsSent(t *testing.T) {
	a, b, c := json.RawMessage("1"), json.RawMessage("22"), json.RawMessage("333")
	r, added := splice([]json.RawMessage{a, b, a}, []json.RawMessage{a, c, c, a})
	if got := fmt.Sprintf("%d %d %v %s", r.From, r.To, r.Sizes, added); got != "1 2 [3 3] [333 333]" {
		t.Error("got", got)
	}
}

func TestASessionOutlastsItsChild(t *testing.T) {
	var s Session
	defer s.Close()
	input := Input{[]json.RawMessage{[]byte("1"), []byte("2")}, "."}
	holds := func() {
		t.Helper()
		if ok, err := s.Holds(t.Context(), compile(t, "add == 3"), input); !ok || err != nil {
			t.Fatalf("got %v, %v", ok, err)
		}
	}
	holds()
	first := s.child
	if holds(); s.child != first {
		t.Error("the child was not kept")
	}
	first.kill() // as the kernel does, once many runs have added up to its limit
	holds()
	for text, kind := range map[string]error{".a": cause.Invalid, `"x" * 1e9`: cause.Exhausted} {
		if _, err := s.Run(t.Context(), compile(t, text), input); !errors.Is(err, kind) {
			t.Errorf("%s: got %v", text, err)
		}
		holds()
	}
}
