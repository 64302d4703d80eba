package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"crib/lab/scenario"
)

// baseDir has a build of the commit that the lab's speed is measured against, and its gallery. See scripts/bench.
var baseDir = filepath.Join(binDir, "base")

// gallerySample is the step from one file of the gallery that is run to the next.
const gallerySample = 8

// againstBase returns the rows of one comparison.
func againstBase(name, title string, u unit, target float64) []measure {
	return []measure{
		{"base-" + name + "-then", title + ", at the base commit", u, 0, 0},
		{"base-" + name + "-now", "The same, now", u, 0, 0},
		{"base-" + name + "-ratio", "Now, against then", timesFaster, 0, target},
	}
}

func (t *turn) compare(name string, u unit, measure func(program string) float64) {
	if name = "base-" + name; !t.wants(name+"-then", name+"-now", name+"-ratio") {
		return
	}
	then, now := measure(filepath.Join(baseDir, crib)), measure(crib)
	t.record(name+"-then", then)
	t.record(name+"-now", now)
	if !u.moreIsBetter() {
		then, now = now, then
	}
	t.record(name+"-ratio", now/then)
}

// base gives both builds the same work, with their own defaults for how many runs go at once.
func (t *turn) base() {
	t.setEnv()
	test := func(program string, args ...string) []scenario.Result {
		cmd := exec.CommandContext(t.ctx, program, append([]string{"test", "-o", "json"}, args...)...)
		cmd.Env = t.env
		printed, _ := cmd.Output() // the gallery's files fail, being bugs
		var results scenario.Results
		check(json.Unmarshal(printed, &results))
		return results.Scenarios
	}
	empty := filepath.Join(t.home, "empty.yaml")
	check(os.WriteFile(empty, []byte("{version: 1, steps: [expect: {run: 'true'}]}"), 0o644))
	t.compare("first-step", ms, func(program string) float64 {
		var samples []float64
		for _, run := range test(program, "--repeat", "5", empty)[0].Runs {
			samples = append(samples, 1000*run.Steps[1].At)
		}
		return quantile(samples, 0.5)
	})

	alone, inCluster := t.initWorkloads()
	for name, workload := range map[string]string{"search": alone, "cluster-search": inCluster} {
		t.compare(name, perHour, func(program string) float64 {
			const ofBoth = "error,lost-reply,kill-kubelet,restart-runtime,reboot,power-cut"
			rate, _ := t.searchRate(program, "--upsets", ofBoth, workload)
			return rate
		})
	}

	var files []string
	for i, path := range must(filepath.Glob(baseDir + "/bugs/*.yaml")) {
		if i%gallerySample == 0 {
			files = append(files, path)
		}
	}
	perFile := func(program string, flags ...string) float64 {
		return timed(func() { test(program, append(flags, files...)...) }) / float64(len(files))
	}
	then := sync.OnceValue(func() float64 { return perFile(filepath.Join(baseDir, crib)) })
	for name, flags := range map[string][]string{"gallery": nil, "fast-gallery": {"--time", "fast"}} {
		t.compare(name, ms, func(program string) float64 {
			if program != crib { // it has no fast time
				return then()
			}
			return perFile(crib, flags...)
		})
	}
}
