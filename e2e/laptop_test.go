//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The tests named TestLaptop run only in "scripts/test laptop". Its guest is slow, so each scenario is a subtest,
// which a later run need not repeat. One without a verdict is skipped: it has neither passed nor failed.

func checkSlowly(t *testing.T, name, file, want string, flags ...string) {
	t.Run(name, func(t *testing.T) {
		s := exclusiveSandbox(t)
		if needsCgroup(t, file) && !s.hasCgroup() {
			t.Fatal("a sandbox gets no cgroup here")
		}
		for _, run := range s.checkVerdicts([]string{file}, 1, func(string) string { return want }, flags...) {
			t.Skip("no verdict: ", run)
		}
	})
}

func scenarioName(file string) string { return strings.TrimSuffix(filepath.Base(file), ".yaml") }

func TestLaptopScenarios(t *testing.T) {
	for _, file := range must(filepath.Glob(binDir + "/examples/scenarios/*.yaml"))(t) {
		checkSlowly(t, scenarioName(file), file, "pass")
	}
}

func TestLaptopGallery(t *testing.T) {
	dir := binDir + "/examples/bugs"
	verdicts := galleryVerdicts(t, dir, exclusiveSandbox(t).kubeletRelease())
	for _, file := range must(filepath.Glob(dir + "/*.yaml"))(t) {
		checkSlowly(t, scenarioName(file), file, verdicts[filepath.Base(file)])
		checkSlowly(t, scenarioName(file)+"-control", file, controlVerdict(verdicts[filepath.Base(file)]), "--control")
	}
}

// Only with a cgroup does containerd set limits, and read its own stats.
func TestLaptopContainerd(t *testing.T) {
	runtime, dir := "--runtime="+containerd("runc"), binDir+"/examples/bugs"
	verdicts := galleryVerdicts(t, dir, exclusiveSandbox(t).kubeletRelease())
	for _, file := range must(filepath.Glob(dir + "/*.yaml"))(t) {
		if needsCgroup(t, file) {
			checkSlowly(t, scenarioName(file), file, verdicts[filepath.Base(file)], runtime)
			checkSlowly(t, scenarioName(file)+"-control", file, "pass", runtime, "--control")
		}
	}
	for _, file := range must(filepath.Glob(binDir + "/examples/scenarios/*.yaml"))(t) {
		if needsCgroup(t, file) {
			checkSlowly(t, scenarioName(file), file, "pass", runtime)
		}
	}
}

// The guest is a minimal Debian, whose nft has no names for protocols.
func TestLaptopProxyRestartsWithoutEtcProtocols(t *testing.T) {
	if _, err := os.Stat("/etc/protocols"); err == nil {
		t.Fatal("the guest has /etc/protocols")
	}
	s := exclusiveSandbox(t)
	s.clusterUp()
	s.crib("kube", "restart", "proxy").ok()
	eventually(t, "working Services", func() bool { return s.crib("kube", "status").code() == 0 })
	contains(t, s.crib("shell", "--", "nft", "list", "map", "ip", "kube-proxy", "service-ips").ok(), "10.96.0.1 . tcp . 443")
}

// The newest kubelet keeps its promises through each of these power cuts.
func TestLaptopSearch(t *testing.T) {
	s := exclusiveSandbox(t)
	p := s.crib("explore", "--upsets", "power-cut", "--shard", "0/4", "--out", "found", binDir+initWorkload)
	if p.codeWithin(10*testTimeout) == 125 {
		t.Skipf("no verdict: %s%s", &p.stdout, &p.stderr)
	}
	contains(t, p.ok(), " passed, 0 failed")
	equal(t, "left after a search", len(s.leftByScenarios()), 0)
}
