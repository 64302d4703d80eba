package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"crib/lab/scenario"
)

// fastForward records how many times faster than real time a span passes. The first minute has the start's leftovers.
func (t *turn) fastForward(name string, span time.Duration) {
	t.crib("node", "fast-forward", "1m")
	t.record(name, float64(span.Milliseconds())/timed(func() { t.crib("node", "fast-forward", span.String()) }))
}

func (t *turn) fastCluster() {
	p := t.startRuntime([]string{"kube", "up", "--time", "fast"})
	p.await("The cluster is up")
	t.kubectl("create", "deployment", "ten", "--replicas", "10",
		"--image", t.busybox().GetImage(), "--", "sleep", "86400")
	t.crib("node", "fast-forward", "30s")
	t.awaitPods(10, nil)
	t.fastForward("time-cluster", 15*time.Minute)
}

func (t *turn) fastKubelet() {
	t.awaitPods(10, t.startKubelet(10, "--time", "fast"))
	t.fastForward("time-kubelet", 30*time.Minute)
}

// fastGallery compares the ten files that take longest. It leaves out those that ask for fast time themselves,
// which would flatter it.
func (t *turn) fastGallery() {
	t.setEnv()
	run := func(speed string, files ...string) []scenario.Result {
		cmd := exec.CommandContext(t.ctx, crib, append([]string{"test", "-o", "json", "--time", speed}, files...)...)
		cmd.Env = t.env
		printed, _ := cmd.Output() // they fail, being bugs
		var results scenario.Results
		check(json.Unmarshal(printed, &results))
		return results.Scenarios
	}
	files := slices.DeleteFunc(must(filepath.Glob(binDir+"/bugs/*.yaml")), func(path string) bool {
		text := must(os.ReadFile(path))
		return bytes.Contains(text, []byte("\ntime: fast\n")) || bytes.Contains(text, []byte("\nneeds:"))
	})
	fast := run("fast", files...)
	onNode := func(r scenario.Result) float64 { return r.Runs[0].Seconds + r.Runs[0].Jumped }
	slices.SortFunc(fast, func(a, b scenario.Result) int { return cmp.Compare(onNode(b), onNode(a)) })
	var fastSeconds, realSeconds float64
	for _, quick := range fast[:10] {
		slow := run("real", quick.File)[0]
		expect(slow.Verdict == quick.Verdict, "%s: %s in fast time, and %s in real time",
			quick.File, quick.Verdict, slow.Verdict)
		fmt.Fprintf(os.Stderr, "%5.1fs, and %.1fs in real time: %s\n",
			quick.Runs[0].Seconds, slow.Runs[0].Seconds, filepath.Base(quick.File))
		fastSeconds, realSeconds = fastSeconds+quick.Runs[0].Seconds, realSeconds+slow.Runs[0].Seconds
	}
	t.record("time-gallery", realSeconds/fastSeconds)
}
