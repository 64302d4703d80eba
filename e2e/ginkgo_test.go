//go:build e2e

package e2e

import (
	"encoding/json"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// ginkgoReport is the JSON report of critest, or of Kubernetes' e2e suite.
type ginkgoReport struct {
	PreRunStats struct{ SpecsThatWillRun int }
	SpecReports []spec
}

type spec struct {
	ContainerHierarchyTexts    []string
	LeafNodeType, LeafNodeText string
	State                      string
	Failure                    struct{ Message string }
}

func (s spec) name() string {
	return strings.Join(append(s.ContainerHierarchyTexts, s.LeafNodeText), " ")
}

// ran is true too of a spec that skipped itself, which gives a reason. One that was not selected, or not reached, has none.
func (s spec) ran() bool { return s.State != "skipped" || s.Failure.Message != "" }

// readReport reads the file that suite has written.
func readReport(t testing.TB, file string, suite *process) ginkgoReport {
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatalf("%v\n%s%s", err, &suite.stdout, &suite.stderr)
	}
	var reports []ginkgoReport
	check(t, json.Unmarshal(data, &reports))
	return reports[0]
}

// specs leaves out the suite's setup and teardown.
func (r ginkgoReport) specs() []spec {
	return slices.DeleteFunc(slices.Clone(r.SpecReports), func(s spec) bool { return s.LeafNodeType != "It" })
}

// excuses is a list of specs that do not pass: how many have these words in their names.
type excuses map[string]int

func parseExcuses(t testing.TB, text string) excuses {
	e := excuses{}
	for line := range strings.Lines(text) {
		count, words, _ := strings.Cut(strings.TrimSpace(line), " ")
		if count != "" && count != "#" {
			e[words] = must(strconv.Atoi(count))(t)
		}
	}
	return e
}

// take reports whether s is listed, and counts it.
func (e excuses) take(s spec) (listed bool) {
	for words := range e {
		if strings.Contains(s.name(), words) {
			listed = true
			e[words]--
		}
	}
	return listed
}

func (e excuses) checkAllTaken(t testing.TB) {
	t.Helper()
	for words, left := range e {
		equal(t, "listed specs that the suite lacks, of "+words, left, 0)
	}
}
