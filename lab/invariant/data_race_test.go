package invariant

import (
	"strings"
	"testing"
)

func TestDataRacesAreGroupedByTheirStacks(t *testing.T) {
	const write = `
  runtime.mapassign_faststr()
      /go/src/internal/runtime/maps/runtime_faststr.go:263 +0x0
  k8s.io/kubernetes/pkg/kubelet/status.(*manager).set()
I0102 10:00:00.000000      41 kubelet.go:2541] "SyncLoop (PLEG)"
      /src/pkg/kubelet/status/status_manager.go:10 +0x44
  k8s.io/kubernetes/pkg/kubelet.(*Kubelet).b()
      /src/b.go:1 +0x1
  k8s.io/kubernetes/pkg/kubelet.(*Kubelet).c.func1()
      /src/c.go:1 +0x1
  main.outer()
      /src/d.go:1 +0x1
`
	const read = "\n  sync/atomic.LoadInt32()\n      /src/a.go:1 +0x1\n"
	report := func(first, second string) string {
		return "==================\nWARNING: DATA RACE\nWrite at 0x00c000 by goroutine 7:" + first +
			"\nPrevious read at 0x00c000 by goroutine 8:" + second +
			"\nGoroutine 7 (running) created at:\n  main.main()\n      /src/m.go:1 +0x1\n==================\n"
	}
	races := DataRaces(report(write, read) + report(read, strings.Replace(write, "outer", "other", 1)) + report(read, read))
	const want = "a data race between atomic.LoadInt32 and status.(*manager).set < kubelet.(*Kubelet).b < kubelet.(*Kubelet).c.func1"
	if len(races) != 2 || races[0].How != want || strings.Contains(races[0].Report, "SyncLoop") {
		t.Errorf("got %q", races)
	}
}
