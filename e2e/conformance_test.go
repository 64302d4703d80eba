//go:build e2e

package e2e

import (
	_ "embed"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	suiteDir   = flag.String("suite", "", "the folder with Kubernetes' e2e suite, and the parts of its images")
	reportsDir = flag.String("reports", "", "the folder for that suite's logs and reports")
	focus      = flag.String("focus", "", "run only those of its specs that match")
)

//go:embed conformance-not-passed.txt
var conformanceNotPassed string

// suiteTimeout ends the suite, which still writes its report. Its longest spec waits for half an hour.
const suiteTimeout = 60 * time.Minute

// TestConformance runs Kubernetes' own suite. Most specs only wait, so many run at once, in two clusters for want
// of room on one node. The serial ones need a cluster to themselves, and get a third.
func TestConformance(t *testing.T) {
	shared, node, alone := exclusiveSandbox(t), exclusiveSandbox(t), exclusiveSandbox(t)
	for _, s := range []*sandbox{shared, node, alone} {
		s.clusterUp()
	}
	const onlyNode = "NodeConformance && !Conformance && !Serial"
	specs := map[string]spec{}
	for _, wait := range []func() ginkgoReport{
		shared.startSuite("conformance", "Conformance && !Serial", 14),
		node.startSuite("node", onlyNode+" && !Slow", 8),
		node.startSuite("slow", onlyNode+" && Slow && !/InPlacePod/", 8), // the list says why not those
		alone.startSuite("serial", "(Conformance || NodeConformance) && Serial", 1),
	} {
		// Each report has every spec, and calls those of the other reports skipped.
		for _, spec := range wait().specs() {
			if _, seen := specs[spec.name()]; !seen || spec.ran() {
				specs[spec.name()] = spec
			}
		}
	}
	wanted := regexp.MustCompile(`\[(Node)?Conformance\]`)
	maps.DeleteFunc(specs, func(name string, s spec) bool { return !wanted.MatchString(name) || *focus != "" && !s.ran() })
	if len(specs) == 0 {
		t.Fatalf("no spec matches %q", *focus)
	}

	excused := parseExcuses(t, conformanceNotPassed)
	for _, name := range slices.Sorted(maps.Keys(specs)) {
		spec := specs[name]
		switch listed, passed := excused.take(spec), spec.State == "passed"; {
		case listed && passed:
			t.Logf("conformance: this host passes a spec that is listed as not passed: %s", name)
		case !listed && !passed:
			t.Errorf("%s: %s: %.1000s", spec.State, name, spec.Failure.Message)
		}
	}
	if *focus == "" {
		excused.checkAllTaken(t)
	}
	logScore(t, specs, "[Conformance]")
	logScore(t, specs, "[NodeConformance]")
}

func logScore(t *testing.T, specs map[string]spec, tag string) {
	states, all := map[string]int{}, 0
	for name, spec := range specs {
		if strings.Contains(name, tag) {
			states[spec.State]++
			all++
		}
	}
	t.Logf("conformance: %d of %d %s specs passed, and %d were skipped", states["passed"], all, tag, states["skipped"])
}

// startSuite starts the specs that have those labels. wait returns the report when they have ended.
func (s *sandbox) startSuite(name, labels string, procs int) (wait func() ginkgoReport) {
	path := filepath.Join(*reportsDir, name)
	log := must(os.Create(path + ".log"))(s.t)
	defer log.Close()
	cmd := s.command(*suiteDir+"/ginkgo", "--label-filter", labels, "--focus", *focus, "--procs", fmt.Sprint(procs),
		"--timeout", suiteTimeout.String(), "--no-color", "--silence-skips", "--output-dir", *reportsDir, "--json-report", name+".json",
		*suiteDir+"/e2e.test", "--", "-provider", "skeleton", "-dump-logs-on-failure=false")
	cmd.Stdout = log
	suite := start(s.t, cmd)
	return func() ginkgoReport {
		suite.codeWithin(suiteTimeout + 10*time.Minute) // the report says more
		report := readReport(s.t, path+".json", suite)
		ran := slices.DeleteFunc(report.specs(), func(s spec) bool { return !s.ran() })
		equal(s.t, "specs that were reached, in "+log.Name(), len(ran), report.PreRunStats.SpecsThatWillRun)
		return report
	}
}
