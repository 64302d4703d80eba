package spec

import (
	"fmt"
	"testing"
)

func TestCores(t *testing.T) {
	for _, c := range []struct {
		shape Shape
		want  string // each core's CPUs, NUMA node and cache
	}{
		{Shape{CPUs: 3, NUMA: 2}, "[{[0] 0 0} {[1] 0 0} {[2] 1 1}]"},
		{Shape{CPUs: 6, NUMA: 2, Threads: 2}, "[{[0 3] 0 0} {[1 4] 0 0} {[2 5] 1 1}]"},
		{Shape{CPUs: 8, NUMA: 1, Threads: 4, Siblings: Adjacent}, "[{[0 1 2 3] 0 0} {[4 5 6 7] 0 0}]"},
		{Shape{CPUs: 5, NUMA: 2, L3Caches: 2}, "[{[0] 0 0} {[1] 0 0} {[2] 0 1} {[3] 1 2} {[4] 1 3}]"},
	} {
		if got := fmt.Sprint(c.shape.Cores()); got != c.want {
			t.Errorf("%s: got %s, want %s", c.shape.Topology(), got, c.want)
		}
	}
}
