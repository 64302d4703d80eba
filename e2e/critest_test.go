//go:build e2e

package e2e

import (
	_ "embed"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

//go:embed critest-not-passed.txt
var notPassed string

type spec struct {
	ContainerHierarchyTexts    []string
	LeafNodeType, LeafNodeText string
	State                      string
	Failure                    struct{ Message string }
}

func (s spec) name() string {
	return strings.Join(append(s.ContainerHierarchyTexts, s.LeafNodeText), " ")
}

// critest runs the suite on the sandbox's node, and returns all its specs.
func (s *sandbox) critest(flags ...string) []spec {
	file := filepath.Join(s.dir, "critest.json")
	p := s.crib(append([]string{"shell", "--", "critest", "-runtime-endpoint", s.status().Endpoint, "-ginkgo.no-color", "-ginkgo.json-report", file}, flags...)...)
	p.codeWithin(15 * time.Minute) // the report says more
	data, err := os.ReadFile(file)
	if err != nil {
		s.t.Fatalf("%v\n%s%s", err, &p.stdout, &p.stderr)
	}
	var suites []struct{ SpecReports []spec }
	check(s.t, json.Unmarshal(data, &suites))
	return slices.DeleteFunc(suites[0].SpecReports, func(s spec) bool { return s.LeafNodeType != "It" })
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
	excused := map[string]int{}
	for line := range strings.Lines(notPassed) {
		if count, words, _ := strings.Cut(strings.TrimSpace(line), " "); count != "" && count != "#" {
			excused[words] = must(strconv.Atoi(count))(t)
		}
	}
	specs, passed := s.critest(), 0
	for _, spec := range specs {
		listed := false
		for words := range excused {
			if strings.Contains(spec.name(), words) {
				listed = true
				excused[words]--
			}
		}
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
	for words, left := range excused {
		equal(t, "listed specs that critest lacks, of "+words, left, 0)
	}
	t.Logf("critest: %d of %d passed", passed, len(specs))
}

func TestCritestOverWebSocket(t *testing.T) {
	s := newSandbox(t)
	s.up()
	s.passesAll(5, "Streaming", "-websocket-exec", "-websocket-attach", "-websocket-portforward")
}
