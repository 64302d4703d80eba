package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// explore tries every single upset of the init-container workload, with a cluster and without. The baseline
// is that workload with no upset at all, in a fresh cluster, one run after another.
func (t *turn) explore() {
	const baselineRuns = 3
	t.setEnv()
	workload, inCluster := t.initWorkloads()
	took := timed(func() { t.crib("test", "--repeat", fmt.Sprint(baselineRuns), inCluster) })
	baseline := baselineRuns / took * float64(time.Hour.Milliseconds())
	t.record("explore-baseline", baseline)
	t.search("explore", workload, baseline)
	t.search("explore-cluster", inCluster, baseline)
}

func (t *turn) initWorkloads() (alone, inCluster string) {
	alone, inCluster = filepath.Join(binDir, "init-containers.yaml"), filepath.Join(t.home, "cluster.yaml")
	check(os.WriteFile(inCluster, bytes.Replace(must(os.ReadFile(alone)), []byte("cluster: false"), nil, 1), 0o644))
	return alone, inCluster
}

// search records three measures, whose names start with name.
func (t *turn) search(name, workload string, baseline float64) {
	if !t.wants(name+"-rate", name+"-ratio", name+"-memory") {
		return
	}
	rate, memory := t.searchRate(crib, workload)
	t.record(name+"-rate", rate)
	t.record(name+"-ratio", rate/baseline)
	t.record(name+"-memory", memory)
}

// searchRate returns the trials an hour, and the peak of memory in MiB.
func (t *turn) searchRate(program string, args ...string) (rate, memory float64) {
	out := t.tempDir(t.home)
	cmd := exec.CommandContext(t.ctx, program, append([]string{"explore", "--out", out}, args...)...)
	cmd.Env, cmd.Stderr = t.env, os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) } // it then deletes its sandboxes
	began, free := time.Now(), availableMiB()
	check(cmd.Start())
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	least := free
	for running := true; running; {
		select {
		case err := <-ended:
			check(t.ctx.Err())
			if cmd.ProcessState.ExitCode() != 1 { // which says that it has found a bug
				check(err)
			}
			running = false
		case <-time.After(time.Second):
			least = min(least, availableMiB())
		}
	}
	// The journal's last line marks the end of the trials. Shrinking the findings comes after that.
	journal := filepath.Join(out, "trials-0-of-1.jsonl")
	trials := bytes.Count(must(os.ReadFile(journal)), []byte("\n"))
	return float64(trials) / must(os.Stat(journal)).ModTime().Sub(began).Hours(), free - least
}

// availableMiB is the whole machine's, since a search has hundreds of processes that come and go.
func availableMiB() float64 {
	_, rest, _ := bytes.Cut(must(os.ReadFile("/proc/meminfo")), []byte("MemAvailable:"))
	var kibibytes float64
	must(fmt.Sscan(string(rest), &kibibytes))
	return kibibytes / 1024
}
