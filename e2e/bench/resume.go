package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"crib/lab/explore"
	"crib/lab/scenario"
)

var trialCounts = []int{5_000, 50_000}

// largeSearches resumes a search that has tried a tenth of its pairs, and stops it as soon as it goes on.
func (t *turn) largeSearches() {
	t.setEnv()
	workload, _ := t.initWorkloads()
	out := t.tempDir(t.home)
	args := []string{"explore", "--out", out, "--upsets", "error,lost-reply", workload}
	t.crib(args...)
	journal := filepath.Join(out, "trials-0-of-1.jsonl")
	tried := must(os.ReadFile(journal))
	for _, trials := range trialCounts {
		check(os.WriteFile(journal, grownJournal(tried, trials), 0o644))
		cmd := exec.CommandContext(t.ctx, crib, append(args, "--for", "1h")...)
		cmd.Env = t.env
		printed, isResumed := bufio.NewScanner(must(cmd.StdoutPipe())), false
		t.record(sized("resume", trials), timed(func() {
			check(cmd.Start())
			for !isResumed && printed.Scan() {
				isResumed = strings.HasPrefix(printed.Text(), "pairs: ")
			}
		}))
		expect(isResumed, "%s did not reach its pairs", cmd)
		check(cmd.Process.Signal(os.Interrupt))
		for printed.Scan() { // so that it can print its result
		}
		_ = cmd.Wait() // which reports the interruption
		t.record(sized("resume-memory", trials), float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1024)
	}
}

// grownJournal adds about that many trials to a real journal, as if its workload made each call many times.
func grownJournal(tried []byte, trials int) []byte {
	const points = 250 // after each single upset, and each takes an error and a lost reply
	var single explore.Trial
	check(json.NewDecoder(bytes.NewReader(tried)).Decode(&single))
	next := make([]explore.Moment, points)
	for i := range next {
		next[i] = single.Next[i%len(single.Next)]
		next[i].Skip = i
	}
	journal := bytes.NewBuffer(bytes.Clone(tried))
	add := func(next []explore.Moment, upsets ...explore.Upset) {
		check(json.NewEncoder(journal).Encode(explore.Trial{
			Version: single.Version, Search: single.Search, Verdict: scenario.Pass, Upsets: upsets, Next: next,
		}))
	}
	done := next[:2*points/10]
	for first := single.Upsets[0]; trials > 0; trials -= 1 + len(done) {
		first.Skip++
		add(next, first)
		for _, second := range done {
			add(nil, first, explore.Upset{Point: second.Point, Kind: "error"})
		}
	}
	return journal.Bytes()
}
