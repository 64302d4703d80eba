package kube

import "testing"

func TestStepProblem(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{"1.34.3", "1.34.1", ""},
		{"1.34.3", "v1.35.0", ""},
		{"", "1.37.0", ""},
		{"1.34.3", "", ""},
		{"1.34.3", "1.36", "cannot skip to 1.36: it must run 1.35 first"},
		{"1.35.0", "1.34.9", "cannot go back to 1.34"},
		{"3.7.0", "4.0.0", "cannot skip to 4.0: it must run 3.8 first"},
		{"4.0.0", "3.7.0", "cannot go back to 3.7"},
	} {
		if got := stepProblem(parseVersion(c.from), parseVersion(c.to)); got != c.want {
			t.Errorf("from %q to %q: got %q, want %q", c.from, c.to, got, c.want)
		}
	}
}
