//go:build e2e

package e2e

import (
	"os"
	"testing"
)

// The tests here run only in "scripts/test latest", where the oldest supported release is in the folder "oldest".

func TestLatestIsNotSkippedTo(t *testing.T) {
	s := exclusiveSandbox(t)
	s.clusterUp("--bin-dir", binDir+"/oldest")
	s.kubectl("create", "configmap", "kept").ok()
	s.crib("kube", "down", "--grace", "0").ok()
	s.crib("kube", "up", "--bin-dir", binDir+"/kube").fails(1, "last ran Kubernetes 1.34.", "cannot skip to 1.37", "must run 1.35 first")
	s.clusterUp("--bin-dir", binDir+"/oldest")
	s.kubectl("get", "configmap", "kept").ok()
}

func TestLatestTakesTheOldestKubelet(t *testing.T) {
	s := exclusiveSandbox(t)
	s.clusterUp()
	s.crib("node", "add", "old", "--bin-dir", binDir+"/oldest").ok()
	s.apply(devicePod("skewed", "nodeName: old", ""))
	s.awaitReady("skewed")
	inOrder(t, s.kubectl("get", "nodes").ok(), `crib +Ready .* v1\.37`, `old +Ready .* v1\.34`)
	equal(t, "an exec", s.inPod("skewed", "hostname").ok(), "skewed")
}

// The plugin is Kubernetes' own sample, deployed as such plugins are: a privileged pod with the kubelet's folder.
func TestLatestRunsADevicePluginAsAPod(t *testing.T) {
	t.Cleanup(func() { // the plugin has these mounted, so the runtime makes them
		os.Remove("/tmp/Dev-1")
		os.Remove("/tmp/Dev-2")
	})
	s := exclusiveSandbox(t)
	s.clusterUp()
	s.apply(`
apiVersion: v1
kind: Pod
metadata: {name: plugin}
spec:
  volumes:
  - {name: bin, hostPath: {path: $BIN/sample-device-plugin}}
  - {name: sockets, hostPath: {path: /var/lib/kubelet/device-plugins}}
  containers:
  - name: main
    image: busybox
    command: [/plugin]
    securityContext: {privileged: true}
    volumeMounts:
    - {name: bin, mountPath: /plugin}
    - {name: sockets, mountPath: /var/lib/kubelet/device-plugins}
`)
	awaitOutput(t, `"example.com/resource":"2"`, func() *process { return s.kubectl("get", "node", "crib", "-o=jsonpath={.status.allocatable}") })
	s.apply(serverPod("user", "", "resources: {limits: {example.com/resource: 2}}"))
	s.awaitReady("user")
	contains(t, s.inPod("user", "cat /proc/mounts").ok(), " /tmp/Dev-1 ", " /tmp/Dev-2 ")
}
