//go:build e2e

package e2e

import (
	_ "embed"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

//go:embed critest-not-passed.txt
var notPassed string

// critest runs the suite on the sandbox's node, and returns all its specs.
func (s *sandbox) critest(flags ...string) []spec {
	file := filepath.Join(s.dir, "critest.json")
	p := s.crib(append([]string{"shell", "--", "critest", "-runtime-endpoint", s.status().Endpoint, "-ginkgo.no-color", "-ginkgo.json-report", file}, flags...)...)
	p.codeWithin(15 * time.Minute) // the report says more
	return readReport(s.t, file, p).specs()
}

// passesAll runs the specs that match focus, which must be that many.
func (s *sandbox) passesAll(count int, focus string, flags ...string) {
	passed := 0
	for _, spec := range s.critest(append(flags, "-ginkgo.focus", focus)...) {
		if spec.State == "passed" {
			passed++
		} else if spec.State != "skipped" {
			s.t.Errorf("%s: %s: %s", spec.State, spec.name(), spec.Failure.Message)
		}
	}
	equal(s.t, "specs passed", passed, count)
	s.t.Logf("critest: %d passed of %q %s", passed, focus, flags)
}

func TestCritest(t *testing.T) {
	s := newSandbox(t)
	s.up()
	excused := parseExcuses(t, notPassed)
	specs, passed := s.critest(), 0
	for _, spec := range specs {
		listed := excused.take(spec)
		switch {
		case spec.State == "passed":
			passed++
			// The list is for a host without a cgroup.
			if listed && !s.status().Limits.Enforced {
				t.Errorf("listed as not passed, but it passes: %s", spec.name())
			}
		case !listed && !strings.Contains(spec.name(), "SELinux"): // which exist only where SELinux does
			t.Errorf("%s: %s: %s", spec.State, spec.name(), spec.Failure.Message)
		}
	}
	excused.checkAllTaken(t)
	t.Logf("critest: %d of %d passed", passed, len(specs))
}

func TestCritestOverWebSocket(t *testing.T) {
	s := newSandbox(t)
	s.up()
	s.passesAll(5, "Streaming", "-websocket-exec", "-websocket-attach", "-websocket-portforward")
}
