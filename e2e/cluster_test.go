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
	"syscall"
	"testing"
)

// clusterUp starts a cluster, and takes KUBECONFIG from "crib env".
func (s *sandbox) clusterUp(flags ...string) *process {
	s.t.Helper()
	s.up()
	p := s.crib(append([]string{"kube", "up"}, flags...)...)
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
	s.kubectl("wait", "--for=condition=Ready", "--timeout=55s", "pod/"+pod).ok()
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
		Deaths  int
	}
}

func (s *sandbox) clusterStatus() (r clusterReport) {
	s.t.Helper()
	check(s.t, json.Unmarshal([]byte(s.crib("kube", "status", "-o", "json").ok()), &r))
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

func TestClusterLifecycle(t *testing.T) {
	s := exclusiveSandbox(t)
	s.crib("kube", "status").fails(3, "no running cluster")
	s.crib("kube", "up", "--flag", "apiserver:--no-such-flag").fails(1, "kube-apiserver died", "unknown flag: --no-such-flag")
	s.crib("kube", "up", "--timeout", "1s", "--flag", "etcd:--listen-client-urls=https://127.0.0.1:1").fails(1, "waited 1s until etcd is listening", "etcd's log")
	s.crib("down").ok()

	up := s.clusterUp("--feature-gates", "kubelet:ImageVolume=true", "--flag", "apiserver:--event-ttl=7m", "--service-cidr", "10.99.0.0/24")
	contains(t, up.ok(), "the node is Ready", "pods can run")
	contains(t, s.crib("kube", "up").ok(), "already up")
	equal(t, "Service address", s.kubectl("get", "service/kubernetes", "-o=jsonpath={.spec.clusterIP}").ok(), "10.99.0.1")
	configz := func() string { return s.kubectl("get", "--raw", "/api/v1/nodes/crib/proxy/configz").ok() }
	contains(t, configz(), `"ImageVolume":true`)
	contains(t, string(must(os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", s.pidOf("kube-apiserver"))))(t)), "--event-ttl=7m")
	contains(t, s.crib("kube", "logs", "scheduler").ok(), "Starting Kubernetes Scheduler")
	s.apply(serverPod("web", "", ""))
	s.awaitReady("web")
	id := s.awaitContainer("main")

	restarted := s.crib("kube", "restart", "kubelet", "--config-patch", s.write("patch.yaml", "maxPods: 17\nmaxPodz: 1\n"))
	restarted.ok()
	contains(t, restarted.stderr.String(), `unknown field "maxPodz"`)
	s.crib("kube", "restart", "kubelet", "--", "--no-such-flag").fails(1, "kubelet died", "--no-such-flag")
	s.crib("kube", "restart", "kubelet", "--").ok()
	contains(t, configz(), `"maxPods":17`)
	equal(t, "the container after the restarts", s.awaitContainer("main"), id)

	check(t, syscall.Kill(s.pidOf("kube-scheduler"), syscall.SIGKILL))
	awaitOutput(t, "the last was signal: killed", func() *process { return s.crib("kube", "status") })
	eventually(t, "a new scheduler", func() bool { return s.clusterStatus().Components[3].Running })

	s.crib("down").ok()
	s.clusterUp()
	awaitOutput(t, "again", func() *process { return s.inPod("web", "echo ag''ain") })
	s.crib("kube", "down").ok()
	equal(t, "processes left", len(descendants(s.status().PIDs.Node)), 1)
	equal(t, "KUBECONFIG is still set", strings.Contains(s.crib("env").ok(), "KUBECONFIG"), false)
}

func TestClusterWithoutNft(t *testing.T) {
	s := exclusiveSandbox(t)
	s.up()
	nft := must(filepath.EvalSymlinks(must(exec.LookPath("/usr/sbin/nft"))(t)))(t)
	s.crib("shell", "--", "busybox", "mount", "--bind", "/dev/null", nft).ok()
	contains(t, s.clusterUp().stderr.String(), "kube-proxy is not running", "Install the package nftables")
	s.apply(serverPod("web", "", ""))
	s.awaitReady("web")
}

func TestJoin(t *testing.T) {
	lan := lanAddress(t)
	control := exclusiveSandbox(t)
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
