//go:build e2e

package e2e

import (
	"archive/tar"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// TestShardedSearch follows "As an Indexed Job" in docs/explore.md, with a smaller search.
func TestShardedSearch(t *testing.T) {
	const trials = 16 // a power cut before and after each of the workload's 8 calls
	s := exclusiveSandbox(t)
	s.clusterUp("--nodes", "2")
	s.crib("image", "load", s.searchImage("registry.example.com/crib:1")).ok()

	findings := must(os.MkdirTemp("/tmp", "findings"))(t) //nolint:usetesting // another user must reach it
	check(t, os.Chmod(findings, 0o777))
	t.Cleanup(func() { s.crib("shell", "--", "rm", "-r", findings).ok() })
	s.apply(shardedExample(t, "volume.yaml", "path: /tmp/findings", "path: "+findings))
	s.apply(shardedExample(t, "job.yaml", "--for 1h", "--upsets power-cut --parallel 4",
		"completions: 4", "completions: 2", "parallelism: 4", "parallelism: 2", "INDEX/4", "INDEX/2"))

	ofPods := func(field string) []string {
		return strings.Fields(s.kubectl("get", "pods", "-o", "jsonpath={.items[*]"+field+"}").ok())
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(s.kubectl("get", "events").ok(), s.kubectl("logs", "--prefix", "--tail=50", "-l", "job-name=explore").ok())
		}
	})
	within(t, 10*testTimeout, "the Job to end", func() bool {
		conditions := strings.Fields(s.kubectl("get", "job/explore", "-o", "jsonpath={.status.conditions[*].type}").ok())
		return slices.Contains(conditions, "Complete") || slices.Contains(conditions, "Failed")
	})
	equal(t, "the shards' nodes", fmt.Sprint(slices.Sorted(slices.Values(ofPods(".spec.nodeName")))), "[crib crib-2]")
	codes := ofPods(".status.containerStatuses[0].state.terminated.exitCode")
	if len(codes) != 2 || slices.ContainsFunc(codes, func(code string) bool { return code != "0" && code != "1" }) {
		t.Fatalf("the shards' exit codes are %v, and each should be 0 or 1", codes)
	}

	start(t, s.command("sh", "-c", `mkdir merged && for shard in "$0"/*; do cp "$shard"/* merged; done`, findings)).ok()
	done := 0
	for shard := range 2 {
		journal := must(os.ReadFile(fmt.Sprintf("%s/merged/trials-%d-of-2.jsonl", s.dir, shard)))(t)
		judged := len(regexp.MustCompile(`"verdict":"(pass|fail)"`).FindAll(journal, -1))
		equal(t, fmt.Sprint("shard ", shard, " has trials with a verdict"), judged > 0, true)
		done += strings.Count(string(journal), "\n")
	}
	equal(t, "trials of both shards", done, trials)

	merge := s.crib("explore", "--upsets", "power-cut", "--out", "merged", binDir+initWorkload)
	equal(t, "the merge has a finding if a shard has", merge.codeWithin(5*testTimeout) == 1, slices.Contains(codes, "1"))
	contains(t, merge.stdout.String(), fmt.Sprint(trials, " trials: "))
	t.Logf("explore: the shards exited with %v, and their merge says:\n%s", codes, &merge.stdout)
}

// shardedExample returns a manifest in which each old text of the pairs has become the new one.
func shardedExample(t *testing.T, file string, pairs ...string) string {
	text := string(must(os.ReadFile(filepath.Join(binDir, "examples/explore/sharded", file)))(t))
	for pair := range slices.Chunk(pairs, 2) {
		contains(t, text, pair[0])
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// searchImage writes an archive of busybox with no more than the manual asks for, and returns its path.
func (s *sandbox) searchImage(tag string) string {
	files := []layerFile{
		{Header: tar.Header{Name: "run/", Typeflag: tar.TypeDir, Mode: 0o755}},
		{Header: tar.Header{Name: "tmp/", Typeflag: tar.TypeDir, Mode: 0o1777}},
	}
	add := func(path, source string) {
		files = append(files, layerFile{tar.Header{Name: path, Mode: 0o755}, must(os.ReadFile(source))(s.t)})
	}
	kubelet := filepath.Join(binDir, "kube/kubelet")
	add("usr/local/bin/crib", filepath.Join(binDir, "crib"))
	add("usr/local/bin/kubelet", kubelet)
	add("workload.yaml", binDir+initWorkload)
	libraries, _ := exec.Command("ldd", kubelet).Output() // it fails for a static program
	for _, match := range regexp.MustCompile(`\s/(\S+) \(0x`).FindAllStringSubmatch(string(libraries), -1) {
		add(match[1], "/"+match[1])
	}
	archive := filepath.Join(s.dir, "image.tar")
	check(s.t, tarball.WriteToFile(archive, must(name.NewTag(tag))(s.t), withFiles(s.t, files...)))
	return archive
}
