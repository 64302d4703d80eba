//go:build e2e

package e2e

import (
	"crypto/sha256"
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

// twoNodeSpecs fail, or skip themselves, in a cluster of one node.
var twoNodeSpecs = []string{
	"[sig-architecture] Conformance Tests should have at least two untainted nodes [Conformance]",
	"[sig-apps] Daemon set should rollback without unnecessary restarts [Conformance] [Serial]",
}

// TestConformance runs Kubernetes' own suite. Most specs only wait, so many run at once, in two clusters for want
// of room on one node. The serial ones need a cluster to themselves, and get a third. A fourth has two nodes.
func TestConformance(t *testing.T) {
	shared, node, alone := exclusiveSandbox(t), exclusiveSandbox(t), exclusiveSandbox(t)
	for _, s := range []*sandbox{shared, node, alone} {
		s.clusterUp()
	}
	// Ginkgo runs what matches either of two patterns, and here a spec must match both.
	focused := must(regexp.Compile(*focus))(t)
	onPair := slices.DeleteFunc(slices.Clone(twoNodeSpecs), func(name string) bool { return !focused.MatchString(name) })
	var pair *sandbox
	if len(onPair) > 0 {
		pair = exclusiveSandbox(t)
		pair.clusterUp("--nodes", "2")
	}
	const onlyNode = "NodeConformance && !Conformance && !Serial"
	skip := "--skip=" + anyOf(twoNodeSpecs)
	suites := []func() ginkgoReport{
		shared.startSuite("conformance", "Conformance && !Serial", *focus, skip, "--procs=14"),
		node.startSuite("node", onlyNode+" && !Slow", *focus, "--procs=8"),
		node.startSuite("slow", onlyNode+" && Slow && !/InPlacePod/", *focus, "--procs=8"), // the list says why not those
		alone.startSuite("serial", "(Conformance || NodeConformance) && Serial", *focus, skip),
	}
	if pair != nil {
		suites = append(suites, pair.startSuite("two-nodes", "Conformance", anyOf(onPair)))
	}
	specs := map[string]spec{}
	for _, wait := range suites {
		// Each report has every spec, and calls those of the other reports skipped.
		for _, spec := range wait().specs() {
			if _, seen := specs[spec.name()]; !seen || spec.ran() {
				specs[spec.name()] = spec
			}
		}
	}
	for _, name := range onPair {
		equal(t, "on two nodes, "+name, specs[name].State, "passed")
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

// anyOf returns a pattern for the specs with those names.
func anyOf(names []string) string {
	var quoted []string
	for _, name := range names {
		quoted = append(quoted, regexp.QuoteMeta(name)+"$")
	}
	return strings.Join(quoted, "|")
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

// startSuite starts the specs that have those labels, and whose names match. wait returns the report when they have ended.
func (s *sandbox) startSuite(name, labels, names string, flags ...string) (wait func() ginkgoReport) {
	path := filepath.Join(*reportsDir, name)
	log := must(os.Create(path + ".log"))(s.t)
	defer log.Close()
	cmd := s.command(*suiteDir+"/ginkgo", append(flags, "--label-filter", labels, "--focus", names,
		"--timeout", suiteTimeout.String(), "--no-color", "--silence-skips", "--output-dir", *reportsDir, "--json-report", name+".json",
		*suiteDir+"/e2e.test", "--", "-provider", "skeleton", "-dump-logs-on-failure=false")...)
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

// cgroupSpecs are those that conformance-not-passed.txt lists for want of a cgroup.
const cgroupSpecs = `Pod InPlace Resize (Init )?Container|PLR Pod InPlace Resize`

// TestLaptopSpecs runs those in batches, each a subtest that a later run need not repeat.
func TestLaptopSpecs(t *testing.T) {
	const labels, batchSize = "Conformance || NodeConformance", 22 // each start of the suite takes the guest minutes
	s := exclusiveSandbox(t)
	var names []string
	for _, spec := range s.startSuite("list", labels, cgroupSpecs, "--dry-run")().specs() {
		if spec.ran() {
			names = append(names, regexp.QuoteMeta(spec.name())+"$")
		}
	}
	equal(t, "specs that need a cgroup", len(names), 3+128)
	// All take hours. In this order, a run that is cut short has those of Conformance, and a fair sample of the rest.
	rank := func(name string) string {
		return fmt.Sprintf("%t %x", strings.Contains(name, "PLR"), sha256.Sum256([]byte(name)))
	}
	slices.SortFunc(names, func(a, b string) int { return strings.Compare(rank(a), rank(b)) })

	// The specs of Guaranteed pods want an oom_score_adj of -997. A process may go below its login's only if root has let it.
	adjust := func(score int) {
		start(t, s.command("sudo", "sh", "-c", fmt.Sprintf("echo %d >/proc/%d/oom_score_adj", score, os.Getpid()))).ok()
	}
	adjust(-999)
	s.clusterUp("--without", "storage,metrics,load-balancer")
	adjust(0)

	for i, batch := range slices.Collect(slices.Chunk(names, batchSize)) {
		t.Run(fmt.Sprint("batch-", i+1), func(t *testing.T) {
			passed := 0
			for _, spec := range s.startSuite("batch", labels, strings.Join(batch, "|"), "--procs=8")().specs() {
				if spec.State == "passed" {
					passed++
				} else if spec.ran() {
					t.Errorf("%s: %s: %.1000s", spec.State, spec.name(), spec.Failure.Message)
				}
			}
			equal(t, "specs that passed", passed, len(batch))
		})
	}
}
