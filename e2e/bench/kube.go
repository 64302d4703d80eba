package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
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

const manifest = `
apiVersion: v1
kind: Pod
metadata: {name: pod-%d}
spec:
  containers: [{name: main, image: %q, imagePullPolicy: IfNotPresent, command: [sleep, "3600"]}]
`

// kubelet returns when that many static pods run. Their image has to be pulled first.
func (t *turn) kubelet(pods int) {
	dir := filepath.Join(t.home, "manifests")
	check(os.Mkdir(dir, 0o755))
	for i := range pods {
		check(os.WriteFile(fmt.Sprintf("%s/%d.yaml", dir, i), fmt.Appendf(nil, manifest, i, t.busybox().GetImage()), 0o644))
	}
	p := t.startRuntime([]string{"kubelet", "--manifests", dir}, "peer-cluster", dir)
	running := &cri.ContainerFilter{State: &cri.ContainerStateValue{State: cri.ContainerState_CONTAINER_RUNNING}}
	t.until("the static pods", 10*time.Millisecond, p, func() bool {
		reply, _ := t.ListContainers(t.ctx, &cri.ListContainersRequest{Filter: running}) // it may not be up yet
		return len(reply.GetContainers()) == pods
	})
}
