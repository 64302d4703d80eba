package runner

import (
	"encoding/json"
	"testing"
	"time"

	"crib/lab/jq"
	"crib/lab/objects"
	"crib/lab/scenario"
	"crib/lab/scenario/judge"
)

func TestAFilterReadsWhatItsLookShows(t *testing.T) {
	r := &run{timeline: &timeline{}}
	r.layout.Run, r.layout.Data = t.TempDir(), t.TempDir()
	inputs := [][]json.RawMessage{nil, {[]byte("1"), []byte("2")}}
	for _, c := range []struct {
		scenario.Condition
		want [2]string
	}{
		{scenario.Condition{Trace: true}, [2]string{"[]", "[1,2]"}},
		{scenario.Condition{Object: objects.Ref{Kind: "pods"}}, [2]string{`{"items":[]}`, `{"items":[1,2]}`}},
		{scenario.Condition{Object: objects.Ref{Kind: "pod", Name: "web"}}, [2]string{"null", "1"}},
	} {
		for holding, want := range c.want {
			c.Filter, _ = jq.Compile(". == " + want)
			filter := r.filterOf(c.Condition)
			for i, parts := range inputs {
				look := filter.try(t.Context(), time.Now(), parts, nil)
				if (look.Answer == judge.Holds) != (i == holding) || look.Err != nil || string(look.Input) != c.want[i] {
					t.Errorf("%s on %s: got %v for %s, and %v", c.Filter, parts, look.Answer, look.Input, look.Err)
				}
			}
			filter.session.Close()
		}
	}
}
