//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestGracefulShutdown(t *testing.T) {
	s := newSandbox(t)
	s.up()
	s.reboot("--graceful").fails(1, "no kubelet")

	// Each pod takes a while to end, so the lines would mingle if all were told at once.
	order := s.write("order", "")
	for name, priority := range map[string]int{"low": 0, "middle": 100, "high": 1000} {
		s.write("pods/"+name+".yaml", fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: %[1]s}
spec:
  priority: %[2]d
  volumes: [{name: order, hostPath: {path: %[3]s}}]
  containers:
  - name: %[1]s
    image: crib.internal/host
    command: [sh, -c, 'trap "echo %[1]s told >>/order; sleep 0.2; echo %[1]s ends >>/order; exit" TERM; echo ready; sleep 1d & wait']
    volumeMounts: [{name: order, mountPath: /order}]
`, name, priority, order))
	}
	patch := s.write("patch.yaml", `shutdownGracePeriodByPodPriority:
- {priority: 0, shutdownGracePeriodSeconds: 30}
- {priority: 100, shutdownGracePeriodSeconds: 30}
- {priority: 1000, shutdownGracePeriodSeconds: 30}`)
	// The user's own bus must not win, even through the shell that --wrap runs.
	s.env = append(slices.Clip(s.env), "DBUS_SYSTEM_BUS_ADDRESS=unix:path="+filepath.Join(s.dir, "absent"))
	s.crib("kubelet", "--manifests", "pods", "--config-patch", patch, "--wrap", "env")
	for _, name := range []string{"low", "middle", "high"} {
		s.awaitLog(s.awaitContainer(name), "ready")
	}

	s.reboot("--graceful").ok()
	equal(t, "the order", strings.ReplaceAll(string(must(os.ReadFile(order))(t)), "\n", ", "),
		"low told, low ends, middle told, middle ends, high told, high ends, ")
	inOrder(t, s.crib("trace", "--no-follow").ok(),
		"logind announces a shutdown, and waits up to 1m30s", "StopContainer", "released its inhibitor lock")
	s.awaitContainer("high")
}
