package runner

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"
)

func TestPodHistory(t *testing.T) {
	const (
		pending = `{"metadata": {"uid": "a"}}`
		running = `{"metadata": {"uid": "a"}, "status": {"phase": "Running"}}`
		mirror  = `{"metadata": {"uid": "m", "annotations": {"kubernetes.io/config.mirror": "static"}}}`
	)
	h, began := newPodHistory(), time.Now()
	for i, c := range []struct {
		pods []string
		err  error
		want string
	}{
		{[]string{pending}, nil, "0: a 1 false;"},
		{[]string{pending, mirror}, nil, "1: a 1 false; static 1 false;"},
		{nil, errors.New("down"), "1: a 1 false; static 1 false;"}, // no list is not an empty list
		{[]string{running}, nil, "3: a 2 false; static 1 true;"},
		{[]string{mirror}, nil, "4: a 2 true; static 1 false;"},
		{[]string{running + " "}, nil, "5: a 2 false; static 1 true;"}, // the same pod in other bytes
		{[]string{pending}, nil, "6: a 3 false; static 1 true;"},       // an earlier version comes back
	} {
		var items []json.RawMessage
		for _, pod := range c.pods {
			items = append(items, json.RawMessage(pod))
		}
		h.update(began.Add(time.Duration(i)), items, c.err)
		known := h.snapshot()
		got := fmt.Sprintf("%d:", known.asOf.Sub(began))
		for _, pod := range known.all {
			got += fmt.Sprintf(" %s %d %v;", pod.UID, len(pod.Versions), pod.Gone && !pod.GoneAt.IsZero())
		}
		if got != c.want || !errors.Is(known.away, c.err) {
			t.Errorf("list %d: got %q and %v, want %q", i, got, known.away, c.want)
		}
	}
}
