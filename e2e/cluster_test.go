//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// clusterUp starts a cluster, and takes KUBECONFIG from "crib env".
func (s *sandbox) clusterUp(flags ...string) *process {
	s.t.Helper()
	s.up()
	p := s.crib(append([]string{"kube", "up", "--timeout", (2 * testTimeout).String()}, flags...)...)
	p.codeWithin(3 * testTimeout)
	p.ok()
	s.env = append(slices.Clip(s.env), "KUBECONFIG="+start(s.t, s.command("sh", "-c", `eval "$(crib env)"; echo "$KUBECONFIG"`)).ok())
	return p
}

func (s *sandbox) kubectl(args ...string) *process { return start(s.t, s.command("kubectl", args...)) }

func (s *sandbox) apply(manifest string) {
	s.t.Helper()
	cmd := s.command("kubectl", "apply", "-f", "-")
	cmd.Stdin = strings.NewReader(strings.ReplaceAll(manifest, "$BIN", binDir))
	start(s.t, cmd).ok()
}

func (s *sandbox) awaitReady(pod string) {
	s.t.Helper()
	s.awaitAllReady("pod/" + pod)
}

// awaitAllReady has kubectl give up before the test does, since its message says more.
func (s *sandbox) awaitAllReady(pods ...string) {
	s.t.Helper()
	s.kubectl(append([]string{"wait", "--for=condition=Ready", "--timeout", (testTimeout * 11 / 12).String()}, pods...)...).ok()
}

func (s *sandbox) inPod(pod, script string) *process {
	return s.kubectl("exec", pod, "-c", "main", "--", "sh", "-c", script)
}

// awaitOutput repeats a command until it prints text, for what Kubernetes does in its own time.
func awaitOutput(t testing.TB, text string, run func() *process) {
	t.Helper()
	var last *process
	defer func() {
		if t.Failed() {
			t.Logf("%q last printed: %.2000s%.2000s", last.Args, &last.stdout, &last.stderr)
		}
	}()
	eventually(t, fmt.Sprintf("%q", text), func() bool {
		last = run()
		last.code()
		return strings.Contains(last.stdout.String()+last.stderr.String(), text)
	})
}

// serverPod is a pod whose container "main" runs the workload's server. more goes at the end of that container.
func serverPod(name, spec, more string) string {
	return fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: %[1]s, labels: {app: %[1]s}}
spec:
  terminationGracePeriodSeconds: 1
  %[2]s
  volumes: [{name: bin, hostPath: {path: $BIN/workload}}]
  containers:
  - name: main
    image: busybox
    command: [workload, serve, ":80"]
    volumeMounts: [{name: bin, mountPath: /usr/sbin/workload}]
    %[3]s
`, name, spec, more)
}

type clusterReport struct {
	Server     string
	NodeReady  bool
	Components []struct {
		Name    string
		Running bool
		PID     int
		Deaths  int
		Problem string
	}
}

// clusterStatus works on a cluster that is not healthy too.
func (s *sandbox) clusterStatus() (r clusterReport) {
	s.t.Helper()
	status := s.crib("kube", "status", "-o", "json")
	status.code()
	check(s.t, json.Unmarshal([]byte(status.stdout.String()), &r))
	return r
}

func (s *sandbox) pidOf(name string) int {
	s.t.Helper()
	for _, pid := range descendants(s.status().PIDs.Node) {
		if comm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid)); string(comm) == name+"\n" {
			return pid
		}
	}
	s.t.Fatalf("no process is named %s", name)
	return 0
}

// TestClusterOnAPoorHost has neither nft nor subordinate ids.
func TestClusterOnAPoorHost(t *testing.T) {
	s := newSandbox(t)
	s.up("--single-id")
	nft := must(filepath.EvalSymlinks(must(exec.LookPath("/usr/sbin/nft"))(t)))(t)
	s.crib("shell", "--", "busybox", "mount", "--bind", "/dev/null", nft).ok()
	up := s.clusterUp()
	contains(t, up.stderr.String(), "kube-proxy is not running", "Install the package nftables", "there is a single id")
	equal(t, "claims that Services work", strings.Contains(up.ok(), "Services work"), false)
	s.apply(serverPod("web", "", ""))
	s.awaitReady("web")

	const hint = "a runAsUser other than 0 cannot start"
	try := func(manifest string) *process {
		return s.kubectl("create", "--dry-run=server", "-f", s.write("try.yaml", manifest))
	}
	asUser := serverPod("user", "securityContext: {runAsUser: 1000}", "")
	awaitOutput(t, hint, func() *process { return try(asUser) })
	const template = `template: {spec: {restartPolicy: Never, containers: [{name: a, image: busybox, securityContext: {runAsUser: 7}}]}}`
	for manifest, warns := range map[string]bool{
		`{apiVersion: batch/v1, kind: Job, metadata: {name: a}, spec: {` + template + `}}`:                                                true,
		`{apiVersion: batch/v1, kind: CronJob, metadata: {name: a}, spec: {schedule: "@daily", jobTemplate: {spec: {` + template + `}}}}`: true,
		serverPod("root", "securityContext: {runAsUser: 1000}", "securityContext: {runAsUser: 0}"):                                        false,
		serverPod("plain", "", ""): false,
	} {
		created := try(manifest)
		created.ok()
		equal(t, "a warning for "+manifest, strings.Contains(created.stderr.String(), "crib-single-id"), warns)
	}
	s.apply(asUser)
	awaitOutput(t, "pod default/user is stuck: this sandbox has a single id", func() *process { return s.crib("kube", "status") })
	s.crib("kube", "reset", "--yes", "--grace", "0").ok()
	equal(t, "pods after a reset", s.crictl("pods", "-q").ok(), "")
}

func TestJoin(t *testing.T) {
	lan := lanAddress(t)
	control := newSandbox(t)
	control.clusterUp()
	worker := sandboxIn(t, control.dir, "worker")
	worker.up()
	public := fmt.Sprint(lan, ":", freePort())
	worker.crib("kubelet", "--kubeconfig", filepath.Join(control.status().DataDir, "kube/kubeconfig"), "--publish", public)

	control.apply(serverPod("far", "nodeSelector: {kubernetes.io/hostname: crib-worker}", ""))
	control.awaitReady("far")
	equal(t, "exec, through the published port", control.inPod("far", "hostname").ok(), "far")
	equal(t, "logs", control.kubectl("logs", "far").ok(), "listening")
	worker.awaitContainer("main")
	contains(t, start(t, exec.Command("curl", "-sk", "https://"+public+"/pods")).ok(), "Unauthorized")
}
