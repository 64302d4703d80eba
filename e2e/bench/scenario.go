package main

import (
	"encoding/json"
	"os"
	"path/filepath"

	"crib/lab/scenario"
)

// scenario runs two that do nothing.
func (t *turn) scenario() {
	t.setEnv()
	run := func(cluster string) (total float64, outcome scenario.Outcome) {
		path := filepath.Join(t.home, "empty.yaml")
		check(os.WriteFile(path, []byte("{version: 1, cluster: "+cluster+", steps: [expect: {run: 'true'}]}"), 0o644))
		var printed []byte
		total = timed(func() { printed = t.crib("test", "-o", "json", path) })
		var results scenario.Results
		check(json.Unmarshal(printed, &results))
		return total, results.Scenarios[0].Runs[0]
	}
	// The first start in a new home asks each program for its version, as "crib kube up" would, and keeps the answers.
	run("true")
	// A cluster's start varies by more than the runner costs, so it is taken from the same run, and not from another.
	total, outcome := run("true")
	t.record("scenario-runner", total-1000*(outcome.Steps[1].At-outcome.Steps[0].At))
	total, _ = run("false")
	t.record("scenario-static", total)
}
