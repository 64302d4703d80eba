//go:build e2e

package e2e

import (
	"strings"
	"testing"
)

func TestDownGrace(t *testing.T) {
	s := up(t)
	const polite = `trap "sleep 0.2; echo bye; exit 7" TERM; echo ready; sleep 1000 & wait`
	run := func(script string) string {
		id := s.start(containerConfig(script))
		s.awaitLog(id, "ready")
		return id
	}

	killed := run(polite)
	down := s.crib("down")
	down.ok()
	contains(t, down.stderr.String(), "no SIGTERM", "--grace")
	s.up()
	equal(t, "got SIGTERM without --grace", strings.Contains(s.rawLog(killed), "bye"), false)

	stopped := run(polite)
	s.crib("down", "--grace", "-1s").fails(2, "negative")
	s.crib("down", "--grace", "1h").ok() // it returns once all have exited
	s.up()
	contains(t, s.rawLog(stopped), "bye")
	equal(t, "exit code", s.containerStatus(stopped).GetExitCode(), 7)

	deaf := run("echo ready; " + idle)
	s.crib("down", "--grace", "10ms").ok()
	contains(t, s.crib("down", "--grace", "1s").ok(), "not running")
	s.up()
	equal(t, "exit code after the grace period", s.containerStatus(deaf).GetExitCode(), 137)

	s.crib("restart", "--down-for", "1h").ok()
	s.crib("down", "--grace", "1s").fails(1, "without their grace period")
	s.crib("status").fails(3, "not running")
}
