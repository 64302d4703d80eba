package main

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Each piece of work here has two sizes, a factor of ten apart, which shows how its cost grows.
var (
	stepCounts  = []int{20, 200}
	podCounts   = []int{10, 100}
	eventCounts = []int{100_000, 1_000_000}
)

func sized(name string, size int) string { return fmt.Sprintf("large-%s-%d", name, size) }

// costsOf returns the measures that recordCost takes. The title has a %d for the size.
func costsOf(name, title string, sizes []int) (all []measure) {
	for _, size := range sizes {
		all = append(all,
			measure{sized(name, size) + "-cpu", "CPU of " + fmt.Sprintf(title, size), ms, 0, 0},
			measure{sized(name, size) + "-memory", "Memory of its largest process, at its peak", mebibytes, 0, 0})
	}
	return all
}

func atEachSize(name, title string, u unit, sizes []int) (all []measure) {
	for _, size := range sizes {
		all = append(all, measure{sized(name, size), fmt.Sprintf(title, size), u, 0, 0})
	}
	return all
}

func (t *turn) wantsCost(name string) bool { return t.wants(name+"-cpu", name+"-memory") }

// recordCost runs crib, and records what that has cost with the children that it waited for, which a sandbox is not.
// It returns the milliseconds of CPU of the command's own process.
func (t *turn) recordCost(name string, exitCode int, args ...string) (own float64) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.ctx, crib, args...)
	cmd.Env, cmd.Stderr = t.env, &stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) } // it then deletes its sandbox
	check(cmd.Start())
	check(unix.Waitid(unix.P_PID, cmd.Process.Pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil))
	own = milliseconds(cpuOf(cmd.Process.Pid)) // only until it is reaped
	err := cmd.Wait()
	expect(cmd.ProcessState.ExitCode() == exitCode, "%s: %v: %s", cmd, err, &stderr)
	t.record(name+"-cpu", milliseconds(cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()))
	t.record(name+"-memory", float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1024)
	return own
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

func (t *turn) largeScenarios() {
	t.setEnv()
	for _, steps := range stepCounts {
		if name := sized("steps", steps); t.wantsCost(name) {
			t.recordCost(name, 0, "test", t.writeScenario(stepsOfLives(steps)))
		}
	}
	for _, pods := range podCounts {
		if name := sized("pods", pods); t.wantsCost(name) || t.wants(sized("report", pods)) {
			// A worker takes the steps, so the command itself does little but write the report.
			own := t.recordCost(name, 0, "test", "--report", filepath.Join(t.home, "report.html"),
				t.writeScenario(stepsOfPods(pods)))
			t.record(sized("report", pods), own)
		}
	}
}

func (t *turn) writeScenario(steps string) string {
	path := filepath.Join(t.home, "large.yaml")
	check(os.WriteFile(path, []byte("version: 1\ninvariants: all\nsteps:\n"+steps), 0o644))
	return path
}

// applyPod is a step for the pod pN. Each has a secret of its own, and every third an init container.
func applyPod(n int) string {
	var init string
	if n%3 == 0 {
		init = `{name: init, image: crib.internal/host, command: ["true"]}`
	}
	return fmt.Sprintf(`- apply: {apiVersion: v1, kind: Pod, metadata: {name: p%[1]d}, spec: {
    terminationGracePeriodSeconds: 0, initContainers: [%[2]s], containers: [
      {name: c%[1]d, image: crib.internal/host, command: [sleep, 1d], env: [{name: KEY, value: key-of-%[1]d}]}]}}
`, n, init)
}

// stepsOfLives takes one pod after another through its life, in five steps that have each kind of condition.
func stepsOfLives(count int) string {
	var steps strings.Builder
	for n := range count / 5 {
		fmt.Fprintf(&steps, `%[2]s- wait: {object: pod/p%[1]d, that: '.status.phase == "Running"'}
- expect: {run: 'crictl ps -q --name ^c%[1]d$ | grep -q .'}
- run: kubectl delete pod p%[1]d --wait=false
- expect: {trace: 'any(.kind == "reply" and .method == "StopPodSandbox" and .podName == "p%[1]d")'}
`, n, applyPod(n))
	}
	return steps.String()
}

func stepsOfPods(count int) string {
	var steps strings.Builder
	for n := range count {
		steps.WriteString(applyPod(n))
	}
	return steps.String() + fmt.Sprintf(`- wait: {object: pods, within: 3m,
    that: '.items | map(select(.status.phase == "Running")) | length == %d'}
- run: kubectl delete pods --all --wait=false
- expect: {object: pods, that: '.items == []', within: 3m}
`, count)
}

func (t *turn) largeTraces() {
	t.setEnv()
	file := func(name string) string { return filepath.Join(t.home, name) }
	t.crib("test", "--trace", file("real.jsonl"), t.writeScenario(stepsOfLives(10)+stepsOfPods(10)))
	for _, events := range eventCounts {
		a, b := file("a.jsonl"), file("b.jsonl")
		repeatTrace(file("real.jsonl"), a, events)
		if name := sized("text", events); t.wantsCost(name) {
			t.recordCost(name, 0, "trace", "view", a, "-o", "text")
		}
		if name := sized("html", events); t.wantsCost(name) || t.wants(sized("page", events)) {
			t.recordCost(name, 0, "trace", "view", a, "--html", file("page.html"))
		}
		if name := sized("page", events); t.wants(name) {
			t.record(name, t.openPage(file("page.html")))
		}
		if name := sized("diff", events); t.wantsCost(name) {
			repeatTrace(file("real.jsonl"), b, events*9/10)
			t.recordCost(name, 1, "trace", "diff", a, b)
		}
	}
}

// repeatTrace writes that many events: copies of a real trace, each a day later, with pods and calls of its own.
func repeatTrace(from, to string, events int) {
	saved, file := string(must(os.ReadFile(from))), must(os.Create(to))
	defer file.Close()
	out := bufio.NewWriter(file)
	days := regexp.MustCompile(`"time":"[\d-]+`).FindAllString(saved, -1)
	first, last := days[0], days[len(days)-1] // a run may pass midnight
	for round := 1; events > 0; round++ {
		day := func(more int) string { return time.Now().AddDate(0, 0, round+more).Format(`"time":"2006-01-02`) }
		renamer := strings.NewReplacer(first, day(0), last, day(1),
			`"podName":"`, fmt.Sprint(`"podName":"r`, round, "-"), `"call":`, fmt.Sprint(`"call":`, round, "0"))
		for line := range strings.Lines(renamer.Replace(saved)) {
			if events--; events >= 0 {
				must(out.WriteString(line))
			}
		}
	}
	check(out.Flush())
}
