package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/lab/machine"
)

func (t *turn) cluster() {
	ready := map[string]string{crib: "the node is Ready", containerd: "node Ready"}[t.runtime]
	t.record("node-ready", timed(func() {
		t.startRuntime([]string{"kube", "up"}, "peer-cluster").await(ready)
	}))
}

func (t *turn) staticPod() {
	t.record("static-pod", timed(func() { t.kubelet(1) }))
}

func (t *turn) idleKubelet() {
	t.kubelet(10)
	time.Sleep(2 * time.Second)
	t.record("cpu-kubelet", runtimeCPU(10*time.Second)) // the kubelet asks for stats that often
}

// powerCut cuts the power of a node that runs one pod.
func (t *turn) powerCut() {
	var p *process
	root := filepath.Join(t.home, ".local/share/crib/default/kube/kubelet")
	start := timed(func() {
		p = t.startKubelet(1)
		answers := func() bool { return machine.KubeletAnswers(t.ctx, root) }
		t.until("the kubelet to answer", 5*time.Millisecond, p, answers)
	})
	t.awaitPods(1, p)
	var said []byte
	cut := timed(func() { said = t.crib("node", "reboot", "--power-cut") })
	expect(bytes.Contains(said, []byte("its kubelet answers")), "the reboot said: %s", said)
	t.awaitPods(1, p)
	t.record("reboot-start", start)
	t.record("reboot-cut", cut)
	t.record("reboot-ratio", cut/start)
}

const manifest = `
apiVersion: v1
kind: Pod
metadata: {name: pod-%d}
spec:
  containers: [{name: main, image: %q, imagePullPolicy: IfNotPresent, command: [sleep, "3600"]}]
`

// kubelet returns when that many static pods run. Their image has to be pulled first.
func (t *turn) kubelet(pods int) { t.awaitPods(pods, t.startKubelet(pods)) }

func (t *turn) startKubelet(pods int, flags ...string) *process {
	dir := filepath.Join(t.home, "manifests")
	check(os.Mkdir(dir, 0o755))
	for i := range pods {
		check(os.WriteFile(fmt.Sprintf("%s/%d.yaml", dir, i), fmt.Appendf(nil, manifest, i, t.busybox().GetImage()), 0o644))
	}
	return t.startRuntime(append([]string{"kubelet", "--manifests", dir}, flags...), "peer-cluster", dir)
}

func (t *turn) awaitPods(pods int, p *process) {
	running := &cri.ContainerFilter{State: &cri.ContainerStateValue{State: cri.ContainerState_CONTAINER_RUNNING}}
	t.until("the static pods", 10*time.Millisecond, p, func() bool {
		reply, _ := t.ListContainers(t.ctx, &cri.ListContainersRequest{Filter: running}) // it may not be up yet
		return len(reply.GetContainers()) == pods
	})
}
