//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

const (
	loneKubelet = "version: 1\ncluster: false\nsteps:\n"
	applyWeb    = "  - apply: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: main, image: crib.internal/host, command: [sleep, 1d]}]}}\n"
	waitForWeb  = "  - wait: {object: pod/web, that: '.status.containerStatuses[0].state.running'}\n"
	applyEmpty  = "  - apply: {apiVersion: v1, kind: Pod, metadata: {name: web}}\n"
	expectTrue  = "  - expect: {run: 'true'}\n"
)

// testResults is what scripts may rely on in "crib test -o json".
type testResults struct {
	Verdict   string
	Versions  struct{ Crib, Kubelet string }
	Scenarios []struct {
		File, Verdict             string
		Passed, Failed, NoVerdict int
		Runs                      []struct {
			Problem struct {
				Line   int
				Reason string
			}
		}
	}
}

// cribTest waits for "crib test" to exit with the code.
func (s *sandbox) cribTest(code int, args ...string) *process {
	s.t.Helper()
	p := s.crib(append([]string{"test"}, args...)...)
	if got := p.codeWithin(5 * testTimeout); got != code {
		s.t.Fatalf("%q exited with %d, want %d:\n%s%s", p.Args, got, code, &p.stdout, &p.stderr)
	}
	return p
}

func (s *sandbox) testResults(code int, args ...string) (r testResults) {
	s.t.Helper()
	check(s.t, json.Unmarshal([]byte(s.cribTest(code, append(args, "-o", "json")...).stdout.String()), &r))
	return r
}

// leftByScenarios lists the folders of their sandboxes, and the processes that those, or their steps, have started.
func (s *sandbox) leftByScenarios() []string {
	left := must(filepath.Glob(s.dir + "/*/crib/test-*"))(s.t)
	for _, process := range must(filepath.Glob("/proc/[0-9]*"))(s.t) {
		command, _ := os.ReadFile(process + "/cmdline") // it may have exited
		env, _ := os.ReadFile(process + "/environ")
		if strings.Contains(string(env), "XDG_DATA_HOME="+s.dir+"/") {
			left = append(left, string(command))
		}
	}
	return left
}

// ending is a scenario's steps, and how it must end.
type ending struct {
	steps, verdict string
	line           int
	reason         string
}

// checkEndings runs each after the same first three lines.
func (s *sandbox) checkEndings(code int, top string, endings []ending, flags ...string) {
	s.t.Helper()
	for i, e := range endings {
		s.write(fmt.Sprintf("all/%02d.yaml", i), top+e.steps)
	}
	results := s.testResults(code, append(flags, "all")...)
	equal(s.t, "scenarios", len(results.Scenarios), len(endings))
	for i, got := range results.Scenarios {
		equal(s.t, got.File, got.Verdict, endings[i].verdict)
		equal(s.t, got.File, got.Runs[0].Problem.Line, endings[i].line)
		contains(s.t, got.Runs[0].Problem.Reason, endings[i].reason)
	}
	equal(s.t, "left", fmt.Sprint(s.leftByScenarios()), "[]")
}

func TestScenarioVerdicts(t *testing.T) {
	s := newSandbox(t)
	s.write("all/._0.yaml", "\x00\x05 as macOS leaves")
	s.checkEndings(1, loneKubelet, []ending{
		{"  - run: sleep 1d &\n  - expect: {run: 'crictl info && test \"$(crib node status -o json)\"', for: 200ms}\n", "pass", 0, ""},
		{"  - expect: {trace: 'any(.method == \"Exec\")', within: 100ms}\n", "fail", 4, "did not come to hold within 100ms"},
		{"  - expect: {run: 'test ! -e x', during: touch x, for: 1m}\n", "fail", 4, "stopped holding"},
		{"  - wait: {run: 'false', within: 100ms}\n" + expectTrue, "none", 4, "did not come to hold"},
		{"  - run: exit 3\n" + expectTrue, "none", 4, "exit status 3"},
		{"  - {run: sleep 1d, timeout: 100ms}\n" + expectTrue, "none", 4, "has not ended in 100ms"},
		{"  - expect: {run: no-such-program}\n", "none", 4, "exit status 127"},
		{"  - expect: {trace: '.[0].kind.x', within: 100ms}\n", "none", 4, "cannot tell"},
		{applyEmpty + expectTrue, "none", 4, "spec.containers"},
	}, "--parallel", "2", "--junit", "junit.xml")
	contains(t, string(must(os.ReadFile(s.dir+"/junit.xml"))(t)), `tests="9" failures="2" errors="6"`)
}

func TestScenarioGivesNoCommandForADeletedSandbox(t *testing.T) {
	s := newSandbox(t)
	s.write("gate.yaml", "feature-gates: {NoSuchGate: true}\n"+loneKubelet+expectTrue)
	printed := s.cribTest(125, "gate.yaml").stdout.String()
	contains(t, printed, "unrecognized feature gate: NoSuchGate")
	equal(t, "a command in "+printed, strings.Contains(printed, "--name"), false)
}

func TestScenarioNeedsEvidence(t *testing.T) {
	const (
		misspelt  = "  - fault: {method: StartContainer, container: mian, error: Internal}\n"
		expectWeb = "  - expect: {object: pod/web, that: ., within: 100ms}\n"
	)
	newSandbox(t).checkEndings(125, loneKubelet, []ending{
		{"  - expect: {run: 'test ! -e stuck || sleep 1d', during: touch stuck, for: 1s}\n", "none", 4, "gave no answer"},
		{"  - expect: {run: 'kill -9 $$'}\n", "none", 4, "killed"},
		{applyWeb + "  - expect: {object: pod/web, that: ., during: crib kube stop kubelet, for: 1s}\n", "none", 5, "ask the kubelet"},
		{"  - run: 'true'\ninvariants: all\n", "none", 5, "no pod has reached the node"},

		{misspelt + applyWeb + waitForWeb + expectTrue, "none", 4, "the fault never hit"},
		{misspelt + expectWeb, "none", 4, "the fault never hit"},
		{misspelt + "    optional: true\n" + expectTrue, "pass", 0, ""},
		{"  - fault: {method: ListPodSandbox, error: Internal}\n  - run: crib fault wait && crib fault clear\n" + expectTrue, "pass", 0, ""},
		{"  - {fault: {method: ListPodSandbox, error: Internal, skip: 1, times: 1}, upset: true}\n  - fault: {method: Version, hold: true, caller: crictl}\n" +
			"  - run: crictl version & crib fault wait 1 && crib fault clear && wait && crib fault wait 1001\n" + expectTrue, "pass", 0, ""},

		{"  - run: yes line | head -c 5000000 >>$KUBELET_LOG\n" + applyEmpty + expectWeb, "none", 5, "spec.containers"},
		{applyWeb + applyEmpty + expectTrue, "none", 5, "spec.containers"},
		{"  - run: crib kube stop kubelet\n" + applyEmpty + "  - run: crib kube start kubelet\n  - expect: {object: pod/web, that: ., within: 2s}\n", "none", 5, "spec.containers"},
	}, "--parallel", "4")
}

func TestScenarioEventsAndNamedRules(t *testing.T) {
	const actions = `  - expect: {within: 10s, trace: 'map(select(.kind == "node").action) | join(" ") == "%s"'}` + "\n"
	newSandbox(t).checkEndings(0, loneKubelet, []ending{
		{"  - fault: {name: gate, method: StartContainer, hold: true}\n" + applyWeb + "  - wait: {fault: gate}\n  - {do: clock, by: -1h}\n  - release: gate\n" + waitForWeb +
			"  - clear: gate\n  - do: kill-kubelet\n  - {do: pressure-pid, down-for: 100ms}\n" + fmt.Sprintf(actions, "clock kill-kubelet pressure-pid pressure-none"), "pass", 0, ""},
		{"  - fault: {name: stop, method: RunPodSandbox, do: kube-stop, times: 1}\n" + applyWeb + "  - wait: {fault: stop}\n" +
			"  - expect: {trace: 'all(.action != \"namespaces\")', for: 100ms}\n  - expect: {run: 'true', during: {do: kube-start}, for: 1ms}\n" + waitForWeb +
			"  - run: crib node do restart-runtime\n" + fmt.Sprintf(actions, "kube-stop kube-start restart-runtime"), "pass", 0, ""},
	}, "--parallel", "2")
}

// Loops among the node's programs stand for a kubelet on a slow CPU.
func TestScenarioAllowsForABusyNode(t *testing.T) {
	const (
		spin  = "  - run: for i in 1 2 3; do crib shell -- timeout 10 sh -c 'while :; do :; done' & done\n"
		later = "  - run: (sleep 8; touch late) &\n  - expect: {run: test -e late, within: 4s}\n"
	)
	exclusiveSandbox(t).checkEndings(1, loneKubelet, []ending{{spin + later, "none", 6, "the host was too slow"}, {later, "fail", 5, "within 4s"}}, "--parallel", "2")
}

// Without etcd, the API server keeps each watch open, and sends nothing.
func TestScenarioTrustsNoSilentWatch(t *testing.T) {
	newSandbox(t).checkEndings(125, "version: 1\nwithout: [storage, metrics, load-balancer]\nsteps:\n", []ending{
		{"  - expect: {object: node/crib, that: ., for: 2s}\n  - expect: {object: node/crib, that: ., during: crib kube stop etcd, for: 1s}\n", "none", 5, "cannot tell"},
	})
}

func TestScenarioMistakesStartNothing(t *testing.T) {
	s := newSandbox(t)
	s.write("good.yaml", loneKubelet+"  - run: touch $SCENARIO_DIR/ran\n"+expectTrue)
	s.write("key.yaml", loneKubelet+"  - expcet: {run: ls}\n")
	s.write("patch.yaml", loneKubelet+expectTrue+"kubelet: {maxPod: 2}\n")
	s.write("empty/notes.txt", "")
	for args, want := range map[string]string{
		"good.yaml key.yaml":            `key.yaml:4: there is no key "expcet"; did you mean expect?`,
		"good.yaml patch.yaml":          `patch.yaml:5: kubelet: unknown field "maxPod"`,
		"good.yaml gone.yaml":           "gone.yaml: no such file",
		"good.yaml empty":               "no .yaml or .yml file",
		"good.yaml --control":           "nothing to leave out",
		"good.yaml --kubelet /no/such":  "--kubelet",
		"good.yaml --report no/such":    "--report",
		"good.yaml --junit key.yaml":    "looks like a scenario",
		"good.yaml --repeat 0":          "--repeat",
		"good.yaml --no-such-flag":      "unknown flag",
		"good.yaml --registry-mirror x": "--registry-mirror",
		"":                              "--init",
	} {
		contains(t, s.cribTest(125, strings.Fields(args)...).stderr.String(), want)
	}
	equal(t, "verdict", s.testResults(125, "good.yaml", "key.yaml").Scenarios[0].Verdict, "none")
	if _, err := os.Stat(s.dir + "/ran"); err == nil {
		t.Error("a scenario has run")
	}
}

func TestScenarioRateAndControl(t *testing.T) {
	s := newSandbox(t)
	s.write("x.yaml", loneKubelet+"  - {run: 'mkdir $SCENARIO_DIR/once && touch bug; true', trigger: true}\n  - expect: {run: 'test ! -e bug', within: 100ms}\n")
	s.cribTest(0, "x.yaml", "--control")
	contains(t, s.cribTest(1, "x.yaml", "--repeat", "3", "--parallel", "2").stdout.String(), "failed 1 of 3 runs (33.3%)")
}

func TestScenarioLeavesNothing(t *testing.T) {
	s := newSandbox(t)
	s.write("x.yaml", loneKubelet+applyWeb+waitForWeb+"  - run: setsid sleep 1d &\n  - {run: sleep 1d, name: asleep}\n"+expectTrue)
	begin := func() *process {
		p := s.crib("test", "x.yaml")
		p.stdout.await(t, "asleep")
		contains(t, fmt.Sprint(s.leftByScenarios()), "crib/test-", "kubelet", "sleep")
		return p
	}
	p := begin()
	check(t, p.Process.Signal(syscall.SIGINT))
	equal(t, "exit code after Ctrl-C", p.code(), 130)
	equal(t, "left after Ctrl-C", fmt.Sprint(s.leftByScenarios()), "[]")

	check(t, begin().Process.Kill())
	eventually(t, "the end of all after SIGKILL", func() bool { return len(s.leftByScenarios()) == 0 })
}

func TestScenarioSharesImagesAndCanBeKept(t *testing.T) {
	s := up(t)
	s.crib("down").ok()
	// The scenario has no mirror, so the image can only be the user's.
	s.write("x.yaml", loneKubelet+strings.Replace(applyWeb, "crib.internal/host", "busybox, imagePullPolicy: Never", 1)+waitForWeb+expectTrue)
	kubelet := s.write("my-kubelet", "#!/bin/sh\nexec "+binDir+"/kube/kubelet \"$@\" --max-pods=7\n")
	check(t, os.Chmod(kubelet, 0o755))
	output := s.cribTest(0, "x.yaml", "--keep", "--kubelet", kubelet).stdout.String()

	name := regexp.MustCompile(`test-\w+`).FindString(output)
	kept := sandboxIn(t, s.dir, name)
	contains(t, kept.crictl("ps").ok(), "web-crib")
	contains(t, kept.crib("kube", "logs", "kubelet").ok(), `--max-pods="7"`)
	kept.crictl("rmi", busybox).code()
	s.up()
	contains(t, s.crictl("images").ok(), busybox)
}

func TestScenarioReport(t *testing.T) {
	s := newSandbox(t)
	s.write("x.yaml", `version: 1
title: <img src=x onerror="document.title='ran'">
link: https://example.com/1
steps:
  - apply: {apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: hunter22}}
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        containers:
          - name: main
            image: crib.internal/host
            command: [sh, -c, 'sleep 1d', $(DB)]
            env: [{name: DB, valueFrom: {secretKeyRef: {name: db, key: password}}}]
`+waitForWeb+`  - run: kubectl get pod web
  - expect: {object: pod/web, that: '.status.containerStatuses[0].restartCount == 1', within: 1s}
`)
	output := s.cribTest(1, "x.yaml", "--report", "x.html").stdout.String()
	inOrder(t, output, "apply +secret/db", `FAIL +x.yaml:18`, "expected .*restartCount == 1", "last seen .*restartCount +is +0", "events .*Scheduled", "<- StartContainer")

	page := string(must(os.ReadFile(s.dir + "/x.html"))(t))
	contains(t, page, "sleep 1d&#34;,&#34;REDACTED")
	if strings.Contains(page, "hunter22") {
		t.Error("the secret is in the report")
	}
	b := browse(t, "file://"+s.dir+"/x.html")
	contains(t, b.text("h1"), "FAIL", "<img src=x")
	contains(t, b.text("dl"), "kubelet1.", "kernel")
	contains(t, b.text(".failed"), "restartCount == 1")
	contains(t, b.text(".log"), "SyncLoop")
	equal(t, "images", b.count("img"), 0)
	// A sandboxed frame cannot be read from outside, so this loads the same frame without its sandbox.
	evaluate[bool](b, `{ const frame = document.querySelector("iframe"); frame.removeAttribute("sandbox"); frame.srcdoc += " "; true }`)
	eventually(t, "the timeline", func() bool {
		return evaluate[bool](b, `document.querySelector("iframe").contentDocument?.querySelector(".row") != null`)
	})
}
