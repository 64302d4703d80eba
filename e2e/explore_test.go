//go:build e2e

package e2e

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

var quietRuns = flag.Int("quiet-runs", 1, "how often to run each workload of examples/explore with no upset")

const initWorkload = "/examples/explore/init-containers.yaml"

func TestWorkloadsBreakNothingWithoutAnUpset(t *testing.T) {
	s := exclusiveSandbox(t)
	workloads := must(filepath.Glob(binDir + "/examples/explore/*.yaml"))(t) // those of drivers need their images
	if *quietRuns > 1 {                                                      // other tests run these once
		s.copyExampleDriver()
		workloads = append(workloads, s.dir+"/workload.yaml", binDir+"/examples/nodes/stateful-set.yaml")
	}
	for _, run := range s.checkVerdicts(workloads, *quietRuns, passes, "--parallel", "8") {
		t.Error("no verdict:", run)
	}
	t.Logf("explore: %d workloads ran %d times each with no upset", len(workloads), *quietRuns)
}

// The kubelet forgets that a container has run once that is removed, as in the gallery's 51142.
const runsTwice = loneKubelet + `  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: job}
      spec:
        restartPolicy: Never
        containers: [{name: once, image: crib.internal/host, command: ["true"]}, {name: slow, image: crib.internal/host, command: [sleep, 1d]}]
  - wait: {object: pod/job, that: '.status.containerStatuses | .[0].state.terminated and .[1].ready'}
  - {run: crictl rm $(crictl ps --all --quiet --name once), trigger: true}
  - {wait: {trace: 'map(select(.action == "started")) | length > 2'}, trigger: true}
kubelet: {syncFrequency: 1s}
invariants: all
`

func TestAScenarioChecksItsInvariants(t *testing.T) {
	s := newSandbox(t)
	s.write("twice.yaml", runsTwice)
	inOrder(t, s.cribTest(1, "twice.yaml").stdout.String(), `FAIL +twice.yaml:15 .*restart-policy is broken: .* runs again \(job-crib/once\)`,
		"expected +no container is started again", "broken by .*job-crib/once +process started", "exit seen", "process started")
	s.cribTest(0, "twice.yaml", "--control")

	// This fault makes the runtime lie, so no kubelet could keep the promise.
	lie := "  - fault: {method: ContainerStatus, container: one, edit: '.status.exitCode = 0'}\n"
	source := string(must(os.ReadFile(binDir + initWorkload))(t))
	source = strings.Replace(source, `["true"]`, `[sh, -c, "test -e /dev/shm/again || ! touch /dev/shm/again"]`, 1)
	s.write("lie.yaml", strings.Replace(source, "steps:\n", "steps:\n"+lie, 1))
	contains(t, s.cribTest(125, "lie.yaml").stdout.String(), "init-order is broken", "but fault 1 has changed what the runtime told")
}

func TestExploreFindsABugAndResumes(t *testing.T) {
	s := newSandbox(t)
	explore := func() *process {
		return s.crib("explore", "--upsets", "power-cut", "--parallel", "6", "--out", "found", "--report", "bugs.md",
			binDir+initWorkload)
	}
	journal := func() int {
		text, _ := os.ReadFile(s.dir + "/found/trials-0-of-1.jsonl") // it may not be there yet
		return strings.Count(string(text), "\n")
	}
	p := explore()
	p.stdout.await(t, "single upsets: 16 to try")
	eventually(t, "a trial to end", func() bool { return journal() > 0 })
	check(t, p.Process.Signal(syscall.SIGINT))
	equal(t, "exit code", p.code(), 130)
	equal(t, "left after Ctrl-C", fmt.Sprint(s.leftByScenarios()), "[]")

	left := 16 - journal()
	p = explore()
	code := p.codeWithin(10 * testTimeout)
	contains(t, p.stdout.String(), fmt.Sprintf("single upsets: %d to try", left), "16 trials: ")
	equal(t, "left after a search", fmt.Sprint(s.leftByScenarios()), "[]")
	found := must(filepath.Glob(s.dir + "/found/init-order-*.yaml"))(t)
	if galleryVerdicts(t, binDir+"/examples/bugs", s.kubeletRelease())["140309-init-skipped-after-power-cut.yaml"] == "pass" {
		equal(t, "findings on a kubelet that has the fix", len(found), 0)
		return
	}
	if code != 1 || len(found) != 1 {
		t.Fatalf("exit code %d, and %q:\n%s%s", code, found, &p.stdout, &p.stderr)
	}
	contains(t, string(must(os.ReadFile(strings.TrimSuffix(found[0], "yaml")+"html"))(t)), "an init container is skipped")
	inOrder(t, string(must(os.ReadFile(s.dir+"/bugs.md"))(t)), `### What happened\?`, "an init container is skipped",
		"### How can we reproduce it", "do: power-cut", "its control passed", "### Kubernetes version", s.kubeletRelease())
	s.cribTest(1, found[0])
	s.cribTest(0, found[0], "--control")
}

func TestExploreSaysWhyItHasNoVerdict(t *testing.T) {
	s := newSandbox(t)
	s.write("once.yaml", loneKubelet+"  - run: mkdir $SCENARIO_DIR/once\n"+applyWeb+waitForWeb+expectTrue)
	for range 2 {
		p := s.crib("explore", "once.yaml", "--upsets", "error", "--invariants", "no-panic", "--parallel", "4")
		equal(t, "exit code", p.codeWithin(3*testTimeout), 125)
		contains(t, p.stdout.String(), "single upsets: 4 to try", "NO VERDICT  run mkdir $SCENARIO_DIR/once: the command ended with exit status 1\n  in 4 of the trials")
		check(t, os.Remove(s.dir+"/once"))
	}
}

func TestExploreRefusesBadInput(t *testing.T) {
	s, workload := newSandbox(t), binDir+initWorkload
	s.crib("explore").fails(125, "name one scenario")
	s.crib("explore", workload, "--upsets", "powercut").fails(125, "did you mean power-cut?")
	s.crib("explore", workload, "--invariants", "init").fails(125, "did you mean init-order?")
	s.crib("explore", workload, "--report", "bugs.html").fails(125, "want a FILE.md")
	s.crib("explore", workload, "--shard", "4/4").fails(125, "from 0 to N-1")
	s.crib("explore", s.write("typo.yaml", loneKubelet+"  - expcet: {run: ls}\n")).fails(125, "typo.yaml:4", "did you mean expect?")
	s.crib("explore", s.write("bad.yaml", loneKubelet+"  - expect: {run: 'false', within: 1s}\n")).fails(125, "must pass without an upset")
	s.crib("explore", s.write("idle.yaml", loneKubelet+expectTrue), "--invariants", "no-panic").fails(125, "nothing to try")
}

// Each run checks that the cluster is as new, spoils it, and makes the API server call the node in each way.
const spoilsItsCluster = `version: 1
invariants: [no-panic]
steps:
  - run: kubectl get namespace kube-system -o 'jsonpath={.metadata.uid}{"\n"}' >>"$SCENARIO_DIR/clusters"
  - run: kubectl label namespace default spoilt=$CRIB_NAME && kubectl delete clusterrole view
  - run: kubectl create namespace held && kubectl patch namespace held -p '{"metadata":{"finalizers":["a.test/never"]}}'
  - run: kubectl create service nodeport fixed --tcp 80 --node-port 31999 && kubectl delete clusterrolebinding cluster-admin
  - apply:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec: {containers: [{name: main, image: crib.internal/host, imagePullPolicy: IfNotPresent, command: [sh, -c, 'echo hello; sleep 1d']}]}
  - wait: {object: pod/web, that: '.status.containerStatuses[0].ready'}
  - expect: {run: kubectl logs web | grep hello && kubectl exec web -- echo again | grep again}
  - expect: {run: kubectl get --raw /apis/metrics.k8s.io/v1beta1 | grep PodMetrics}
`

func TestExploreKeepsAnAPIServerAndNoObject(t *testing.T) {
	s := newSandbox(t)
	p := s.crib("explore", "--upsets", "restart-runtime", "--shard", "0/5", "--parallel", "1", s.write("spoils.yaml", spoilsItsCluster))
	if p.codeWithin(5*testTimeout) != 0 {
		t.Fatalf("%s%s", &p.stdout, &p.stderr)
	}
	clusters := strings.Fields(string(must(os.ReadFile(s.dir + "/clusters"))(t)))
	if len(clusters) < 3 {
		t.Fatalf("want a run with no upset, and two trials:\n%s", &p.stdout)
	}
	contains(t, p.stdout.String(), fmt.Sprintf("%d trials: %[1]d passed, 0 failed\n", len(clusters)-1))
	equal(t, "API servers", len(slices.Compact(clusters)), 1)
	equal(t, "left after a search", fmt.Sprint(s.leftByScenarios()), "[]")
}

func TestExploreLetsAStepRestartTheAPIServer(t *testing.T) {
	s := newSandbox(t)
	p := s.crib("explore", s.write("restarts.yaml", "version: 1\nsteps:\n  - run: crib kube restart apiserver\n"+expectTrue), "--invariants", "no-panic")
	equal(t, "exit code", p.codeWithin(3*testTimeout), 125)
	contains(t, p.stdout.String(), "Each trial must start an API server of its own")
	contains(t, p.stderr.String(), "nothing to try")
	equal(t, "left after a search", fmt.Sprint(s.leftByScenarios()), "[]")
}
