package cgroup

import (
	"fmt"
	"testing"

	"github.com/opencontainers/runtime-spec/specs-go"
)

func TestWeightJoinsTheRanges(t *testing.T) {
	for shares, want := range map[uint64]int{0: 1, 2: 1, 1024: 100, 262144: 10000, 1 << 40: 10000} {
		if got := weight(shares); got != want {
			t.Errorf("%d shares: got %d, want %d", shares, got, want)
		}
	}
}

func TestSettings(t *testing.T) {
	got := fmt.Sprint(settings(&specs.LinuxResources{
		Memory:  &specs.LinuxMemory{Limit: new(int64(100)), Swap: new(int64(150))},
		CPU:     &specs.LinuxCPU{Quota: new(int64(-1))},
		Unified: map[string]string{"pids.max": "7"},
	}))
	if want := "[{memory.max 100} {memory.swap.max 50} {cpu.max max 100000} {pids.max 7}]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
