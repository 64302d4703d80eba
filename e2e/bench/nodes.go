package main

import (
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A clusterCost is what a new cluster takes, with no pods.
type clusterCost struct {
	nodes      int
	start      float64            // milliseconds until "crib kube up" returns
	own        map[string]float64 // mebibytes of PSS of crib's processes, by their names
	kubernetes float64            // the same of all kubelets and kube-proxies
}

// eachAdded compares c with a cluster of one node. A node's own processes would be the wrong thing to count:
// the pages that they share are paid for already, and the first node's processes grow with each node that they serve.
func (c clusterCost) eachAdded(one clusterCost) (start, own, kubernetes float64) {
	added := float64(c.nodes - one.nodes)
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(c.own)) {
		growth := (c.own[name] - one.own[name]) / added
		own += growth
		parts = append(parts, fmt.Sprintf("%s %.1f", name, growth))
	}
	log.Printf("MiB for each added node, of %d nodes: %s", c.nodes, strings.Join(parts, ", "))
	return (c.start - one.start) / added, own, (c.kubernetes - one.kubernetes) / added
}

func (t *turn) threeNodes() {
	one, three := t.costOfOneAndThree()
	_, own, kubernetes := three.eachAdded(one)
	t.record("nodes-start-one", one.start)
	t.record("nodes-start-three", three.start)
	t.record("nodes-start-ratio", three.start/one.start)
	t.record("nodes-memory", own)
	t.record("nodes-memory-kubernetes", kubernetes)
}

func (t *turn) twentyNodes() {
	one, three := t.costOfOneAndThree()
	twenty := t.costOf(20, func(t *turn) { t.onEveryNode("everywhere", 20) })
	fewStart, fewMemory, _ := three.eachAdded(one)
	manyStart, manyMemory, _ := twenty.eachAdded(one)
	t.record("nodes-linear-start-3", fewStart)
	t.record("nodes-linear-start-20", manyStart)
	t.record("nodes-linear-memory-3", fewMemory)
	t.record("nodes-linear-memory-20", manyMemory)
	t.record("nodes-linear-memory-ratio", manyMemory/fewMemory)
	// Two more nodes may add less than a start varies by, so this ratio is of whole starts, divided by their nodes.
	t.record("nodes-linear-start-ratio", (twenty.start/20)/(three.start/3))
}

// costOfOneAndThree warms up first, or the one node alone would pay for reading the programs from the disk.
func (t *turn) costOfOneAndThree() (one, three clusterCost) {
	t.apart(func(t *turn) { t.clusterOf(1) })
	return t.costOf(1), t.costOf(3)
}

// apart gives run a turn of its own, so that its cluster has empty folders, and is gone before the next starts.
func (t *turn) apart(run func(*turn)) {
	check(t.turn(t.ctx, trial{run: run, timeout: 15 * time.Minute}, crib, t.samples))
}

// costOf measures a new cluster, and then hands it to any further steps.
func (t *turn) costOf(nodes int, then ...func(*turn)) clusterCost {
	cost := clusterCost{nodes: nodes, own: map[string]float64{}}
	t.apart(func(t *turn) {
		cost.start = t.clusterOf(nodes)
		time.Sleep(5 * time.Second) // kube-proxy and the add-ons are still starting
		for _, pid := range runtimePIDs() {
			name := strings.TrimSpace(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid)))))
			cost.own[name] += memoryOf(pid)
		}
		pids := pidsOf("kube/kubelet", "kube/kube-proxy")
		expect(len(pids) == 2*nodes, "%d nodes have %d kubelets and kube-proxies", nodes, len(pids))
		cost.kubernetes = memoryOf(pids...)
		for _, step := range then {
			step(t)
		}
	})
	return cost
}

// clusterOf returns the milliseconds until that many nodes are Ready.
func (t *turn) clusterOf(nodes int) float64 {
	took := timed(func() {
		p := t.startRuntime([]string{"kube", "up", "--nodes", fmt.Sprint(nodes), "--timeout", "5m"})
		select {
		case <-p.ended:
			p.checkHealth()
		case <-t.ctx.Done():
			check(t.ctx.Err())
		}
	})
	ready := t.kubectl("get", "nodes", "-o", `jsonpath={.items[*].status.conditions[?(@.type=="Ready")].status}`)
	expect(strings.Count(ready, "True") == nodes, "of %d nodes, Ready is: %s", nodes, ready)
	return took
}

func (t *turn) kubectl(args ...string) string {
	cmd := exec.CommandContext(t.ctx, "kubectl", args...)
	cmd.Env = append(slices.Clip(t.env), "KUBECONFIG="+filepath.Join(t.home, ".local/share/crib/default/kube/kubeconfig"))
	return string(output(cmd))
}

const daemonSet = `
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: %[1]s}
spec:
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      volumes: [{name: load, hostPath: {path: %[2]q}}]
      containers:
        - name: main
          image: %[3]q
          command: [/load, serve, ":%[4]d"]
          volumeMounts: [{name: load, mountPath: /load}]
          readinessProbe: {tcpSocket: {port: %[4]d}}
`

type nodePod struct{ name, address string }

// onEveryNode gives each node a pod that runs "load serve", and returns those by the node's name.
func (t *turn) onEveryNode(name string, nodes int) map[string]nodePod {
	path := filepath.Join(t.home, name+".yaml")
	check(os.WriteFile(path, fmt.Appendf(nil, daemonSet, name, binDir+"/load", t.busybox().GetImage(), podPort), 0o644))
	t.kubectl("apply", "-f", path)
	t.kubectl("rollout", "status", "--timeout", "3m", "daemonset/"+name)
	pods := map[string]nodePod{}
	for line := range strings.Lines(t.kubectl("get", "pods", "--no-headers", "--selector", "app="+name,
		"--field-selector", "status.phase=Running", "-o", "custom-columns=:spec.nodeName,:metadata.name,:status.podIP")) {
		var node string
		var pod nodePod
		must(fmt.Sscan(line, &node, &pod.name, &pod.address))
		pods[node] = pod
	}
	expect(len(pods) == nodes, "of %d nodes, the DaemonSet runs on %d: %v", nodes, len(pods), pods)
	return pods
}

// tcpBetweenNodes has one pod send to a neighbour and to a pod of the other node in turn.
func (t *turn) tcpBetweenNodes() {
	t.clusterOf(2)
	client, servers := t.onEveryNode("client", 2)["crib"], t.onEveryNode("server", 2)
	sendTo := func(node string) float64 {
		address := fmt.Sprint(servers[node].address, ":", podPort)
		return gigabitsOf(t.kubectl("exec", client.name, "--", "/load", "send", address, fmt.Sprint(tcpBytes)))
	}
	sendTo("crib") // to warm up
	sendTo("crib-2")
	for range 10 {
		within, between := sendTo("crib"), sendTo("crib-2")
		t.record("nodes-tcp-within", within)
		t.record("nodes-tcp-between", between)
		t.record("nodes-tcp-ratio", between/within)
	}
}
