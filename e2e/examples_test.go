//go:build e2e

package e2e

import (
	"testing"
	"time"
)

// Not parallel with other tests: these start clusters.
func TestExamples(t *testing.T) {
	for script, want := range map[string][]string{
		"reserved-name.sh": {"<- RunPodSandbox.*(DeadlineExceeded|Canceled)", "AlreadyExists.*is reserved for", "<- StartContainer.*OK"},
		"pull-backoff.sh":  {"the registry is down", "Back-off pulling image", "Running", "FAULT", "<- PullImage.*OK"},
		"runtime-away.sh":  {"echoes: before", "NotReady", "echoes: while the node is NotReady", "Unavailable", " Ready ", "echoes: after"},
	} {
		t.Run(script, func(t *testing.T) {
			s := newSandbox(t)
			p := start(t, s.command(binDir+"/examples/"+script))
			p.codeWithin(8 * time.Minute)
			inOrder(t, p.ok()+"\n", want...)
		})
	}
}

func TestExamplesAsScenarios(t *testing.T) {
	s := newSandbox(t)
	s.write("starter.yaml", s.crib("test", "--init").ok())
	contains(t, s.cribTest(0, "--parallel", "2", binDir+"/examples/scenarios", "starter.yaml").stdout.String(), "4 passed")
}
