//go:build e2e

package e2e

import (
	"archive/tar"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// TestNodes takes one cluster through its life. Each step goes on from the last.
func TestNodes(t *testing.T) {
	s := newSandbox(t)
	for _, step := range []struct {
		name  string
		check func(*sandbox)
	}{
		{"start", checkNodesStart},
		{"network", checkNodesNetwork},
		{"lab", checkNodesInTheLab},
		{"storage", checkNodesStorage},
		{"restart", checkNodesComeBack},
	} {
		if step.check(s); t.Failed() {
			t.Fatal("in the step", step.name)
		}
	}
}

var threeNodes = []string{"crib", "crib-2", "big"}

func checkNodesStart(s *sandbox) {
	s.crib("node", "add", "big").fails(3, "no running cluster")
	s.crib("kube", "up", "--nodes", "26").fails(2, "want 1 to 25 nodes")
	contains(s.t, s.clusterUp("--nodes", "2").stdout.String(), "all 2 nodes are Ready")

	s.crib("node", "add", "Big").fails(2, "lower-case")
	s.crib("node", "add", "crib").fails(1, "the name of the first node")
	s.crib("node", "add", "crib-2").fails(1, "has a node crib-2 already")
	s.crib("node", "add", "new", "--version", "1.99").fails(1, "cannot join an API server")
	s.crib("node", "status", "--node", "crib-3").fails(2, "did you mean crib-2?")
	s.crib("node", "add", "big", "--cpus", "64", "--device", gpu+"=2", "--runtime", containerd("runc")).ok()
	s.awaitField("node/big", `{.status.capacity.cpu} {.status.capacity.example\.com/gpu}`, "64 2")
	inOrder(s.t, s.kubectl("get", "nodes", "-o", "wide").ok(), "big +Ready.*containerd://", "crib +Ready.*crib://", "crib-2 +Ready.*crib://")

	for _, node := range threeNodes {
		s.apply(strings.Replace(serverPod(node, "nodeName: "+node, ""), "app: "+node, "app: "+node+", tier: web", 1))
	}
	s.awaitAllReady("pods", "--all")
}

func (s *sandbox) addressOf(pod string) string {
	return s.kubectl("get", "pod", pod, "-o", "jsonpath={.status.podIP}").ok()
}

func checkNodesNetwork(s *sandbox) {
	t := s.t
	s.apply(`{apiVersion: v1, kind: Service, metadata: {name: far},
  spec: {type: NodePort, selector: {app: crib-2}, ports: [{port: 80}]}}`)
	port := s.kubectl("get", "service/far", "-o=jsonpath={.spec.ports[0].nodePort}").ok()
	for _, from := range threeNodes {
		script, want := "", ""
		for _, to := range threeNodes {
			script, want = script+"workload ask tcp "+s.addressOf(to)+":80 peer;", want+s.addressOf(from)+"\n"
		}
		equal(t, "the source of "+from, s.inPod(from, script).ok()+"\n", want)
		if from != "crib-2" {
			awaitOutput(t, s.addressOf(from), func() *process { return s.inPod(from, "workload ask tcp far:80 peer") })
		}
		contains(t, s.kubectl("logs", from).ok(), "listening")
	}
	contains(t, s.inPod("crib", "workload ask tcp 10.0.2.103:"+port+" hi").ok(), "crib-2")
	equal(t, "a node port of the user's", ask(t, "tcp", "127.0.0.1:"+port), "hi from crib-2")

	local := freePort()
	forward := s.kubectl("port-forward", "pod/crib-2", fmt.Sprint(local, ":80"))
	forward.stdout.await(t, "Forwarding")
	equal(t, "a forwarded port", ask(t, "tcp", net.JoinHostPort("127.0.0.1", fmt.Sprint(local))), "hi from crib-2")
	check(t, forward.Process.Kill())
	awaitOutput(t, "crib-2", func() *process { return s.kubectl("top", "node", "crib-2") })
}

func checkNodesInTheLab(s *sandbox) {
	t := s.t
	reaches := func(from, to string) bool {
		return s.inPod(from, "echo hi | nc -w 1 "+s.addressOf(to)+" 80").code() == 0
	}
	s.crib("node", "partition", "--node", "crib-2").ok()
	contains(t, s.crib("node", "status", "--node", "crib-2").ok(), "cut off from the other nodes")
	contains(t, s.crib("status", "--node", "crib-2").ok(), "node 10.0.2.102, pods in 10.89.2.0/24")
	equal(t, "a pod behind a partition answers", reaches("big", "crib-2"), false)
	equal(t, "the others answer", reaches("big", "crib"), true)
	s.crib("node", "reconnect", "--node", "crib-2").ok()
	equal(t, "it answers afterwards", reaches("big", "crib-2"), true)

	s.crib("fault", "add", "Exec", "--error", "Aborted", "--node", "bgi").fails(1, "did you mean big?")
	s.crib("fault", "add", "Exec", "--refuse", "spdy", "--node", "*").fails(1, "only on crib's own runtime")
	s.crib("fault", "add", "Exec", "--error", "Aborted").ok()
	s.inPod("crib", "true").fails(1)
	s.inPod("crib-2", "true").ok()
	s.crib("fault", "clear").ok()
	s.crib("fault", "add", "Exec", "--node", "crib-*", "--refuse", "spdy").ok()
	s.crib("fault", "add", "Exec", "--node", "crib-*", "--refuse", "websocket").ok()
	equal(t, "a session that is refused works", s.inPod("crib-2", "true").code() == 0, false)
	s.crib("fault", "clear").ok()

	// The first node can see the processes of the others, and must leave them alone.
	s.crib("fault", "add", "Exec", "--node", "crib-2", "--do", "power-cut", "--times", "1").ok()
	s.inPod("crib-2", "true").code()
	s.crib("fault", "wait").ok()
	s.crib("node", "reboot", "--power-cut").ok()
	s.awaitField("pods", "{.items[*].status.containerStatuses[0].restartCount}", "0 1 1")
	inOrder(t, s.crib("trace", "--no-follow").ok(), "crib-2 .*cut off from the others", "crib-2 .*FAULT .*power-cut", "crib-2 .*the node boots", "crib  .*the node boots")
	equal(t, "a filter shows other nodes", strings.Contains(s.crib("trace", "--no-follow", "--node", "big").ok(), "the node boots"), false)

	s.crib("trace", "--no-follow", "--html", "nodes.html").ok()
	page := browse(t, "file://"+s.dir+"/nodes.html")
	page.click("#nodes button", "big")
	page.await(".row", "big · ")
	page.noRowHas("crib-2 · ")
}

const claimOnSecond = `
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: keeps}
spec:
  nodeSelector: {kubernetes.io/hostname: crib-2}
  volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
  containers:
  - {name: main, image: "app:dev", imagePullPolicy: Never, command: [sh, -c, 'echo ran >>/data/log; cat /data/log; exec sleep 1d'], volumeMounts: [{name: data, mountPath: /data}]}
`

func checkNodesStorage(s *sandbox) {
	t := s.t
	check(t, tarball.WriteToFile(s.dir+"/app.tar", must(name.NewTag("app:dev"))(t), derive(t, []tar.Header{{Name: "own"}})))
	s.crib("image", "load", "app.tar").ok()
	s.apply(claimOnSecond)
	s.awaitReady("keeps")

	data := s.status().DataDir
	equal(t, "volumes on the second node", len(must(filepath.Glob(data+"/nodes/crib-2/disk/var/lib/crib/volumes/*/log"))(t)), 1)
	equal(t, "copies of busybox, and of the loaded layer",
		s.crib("shell", "--", "sh", "-c", `find "$0"/images "$0"/nodes/*/images -type f -name busybox -o -name own | wc -l`, data).ok(), "2")
}

func checkNodesComeBack(s *sandbox) {
	t := s.t
	s.crib("node", "remove", "crib").fails(2, "has the control plane")
	s.crib("node", "remove", "crib-2").fails(1, "has volumes", "--yes")
	s.crib("node", "remove", "big", "--grace", "0").ok()
	equal(t, "what is left", s.kubectl("get", "nodes,pods", "-o", "jsonpath={.items[*].metadata.name}").ok(), "crib crib-2 crib crib-2 keeps")

	s.crib("down", "--grace", "0").ok()
	s.crib("shell", "--node", "crib-2", "--", "true").fails(3, "node crib-2 is not running")
	s.clusterUp()
	awaitOutput(t, "ran\nran", func() *process { return s.kubectl("logs", "keeps") })

	s.crib("kube", "reset", "--yes", "--grace", "0").ok()
	s.crib("status", "--node", "crib-2").fails(2, "crib-2")
}

func TestNodesExamples(t *testing.T) {
	s := newSandbox(t)
	for _, run := range s.checkVerdicts(must(filepath.Glob(binDir+"/examples/nodes/*.yaml"))(t), 1, passes, "--parallel", "1") {
		t.Error("no verdict: ", run)
	}
}

// The kubelet's own end of a pod is played by hand: a final phase, and a deletion, while the container goes on.
func TestTwoOfOneIdentity(t *testing.T) {
	s := newSandbox(t)
	workload := string(must(os.ReadFile(binDir + "/examples/nodes/stateful-set.yaml"))(t))
	workload = strings.NewReplacer("invariants: all", "invariants: [one-identity]", "kubectl delete pod db-0 --wait=false",
		`crib kube stop kubelet --node crib-2 && kubectl patch pod db-0 --subresource status -p '{"status":{"phase":"Failed"}}'`).Replace(workload)
	contains(t, s.cribTest(1, s.write("twice.yaml", workload)).stdout.String(), "one-identity is broken", "crib-2", "process started")
}

func TestLaptopNodeHasItsOwnCgroup(t *testing.T) {
	s := exclusiveSandbox(t)
	s.clusterUp("--nodes", "2", "--without", "storage,metrics,load-balancer")
	s.apply(devicePod("limited", "nodeName: crib-2", "limits: {memory: 64Mi}"))
	s.awaitReady("limited")
	equal(t, "the limit", s.inPod("limited", "cat /sys/fs/cgroup/memory.max").ok(), "67108864")
	equal(t, "pods in the first node's cgroup", s.crib("shell", "--", "sh", "-c", "find /sys/fs/cgroup/kubepods -name 'pod*' | wc -l").ok(), "0")
	s.crib("kube", "down", "--grace", "0").ok()
}
