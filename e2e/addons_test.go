//go:build e2e

package e2e

import (
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"
)

const statefulSet = `
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      terminationGracePeriodSeconds: 1
      containers: [{name: main, image: busybox, command: [sleep, 1d], volumeMounts: [{name: data, mountPath: /data}]}]
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`

const autoscaled = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: busy}
spec:
  selector: {matchLabels: {app: busy}}
  template:
    metadata: {labels: {app: busy}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
      - name: main
        image: busybox
        command: [sh, -c, 'while true; do /bin/sleep 0.05; done']
        resources: {requests: {cpu: 1m}}
---
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata: {name: busy}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: busy}, maxReplicas: 2, targetCPUUtilizationPercentage: 10}
`

const loadBalancer = `
apiVersion: v1
kind: Service
metadata: {name: %s}
spec:
  type: LoadBalancer
  selector: {app: web}
  ports:
  - {name: low, port: 80}
  - {name: high, port: 8080, targetPort: 80}
  - {name: udp, port: 8080, targetPort: 80, protocol: UDP}
`

func TestAddons(t *testing.T) {
	s := newSandbox(t)
	s.clusterUp("--flag", "controller-manager:--horizontal-pod-autoscaler-sync-period=2s")
	s.apply(strings.Join([]string{
		statefulSet, autoscaled, serverPod("web", "", ""), fmt.Sprintf(loadBalancer, "one"), fmt.Sprintf(loadBalancer, "two"),
	}, "\n---\n"))
	volumes := func() []string {
		return must(filepath.Glob(s.status().DataDir + "/disk/var/lib/crib/volumes/*"))(t)
	}
	var address string

	t.Run("load balancer", func(t *testing.T) { address = checkLoadBalancers(s.in(t)) })
	t.Run("metrics", func(t *testing.T) { checkMetrics(s.in(t)) })
	t.Run("a volume survives, and add-ons go when left out", func(t *testing.T) {
		s := s.in(t)
		awaitOutput(t, "written", func() *process { return s.inPod("db-0", "echo rows >/data/db && echo written") })
		s.crib("kube", "up", "--without", "metrics").fails(1, "to change --without")
		s.crib("down", "--grace", "0").ok()
		s.clusterUp("--without", "storage,metrics,load-balancer")
		awaitOutput(t, "rows", func() *process { return s.inPod("db-0", "cat /data/db") })
		equal(t, "classes", s.kubectl("get", "storageclass", "-o", "name").ok(), "")
		s.kubectl("top", "node").fails(1, "Metrics API not available")
		equal(t, "the address", s.balancerAddress("one"), "")
	})
	t.Run("a volume goes with its claim", func(t *testing.T) {
		s := s.in(t)
		s.crib("kube", "down", "--grace", "0").ok()
		s.clusterUp()
		eventually(t, "the same address", func() bool { return s.balancerAddress("one") == address })
		equal(t, "volumes", len(volumes()), 1)
		s.kubectl("delete", "statefulset/db", "pvc/data-db-0").ok()
		eventually(t, "no volume", func() bool { return s.kubectl("get", "pv", "-o", "name").ok() == "" })
		equal(t, "volumes", len(volumes()), 0)
	})
}

func (s *sandbox) balancerAddress(service string) string {
	return s.kubectl("get", "service", service, "-o", "jsonpath={.status.loadBalancer.ingress[0].ip}").ok()
}

// checkLoadBalancers returns the address of the Service "one".
func checkLoadBalancers(s *sandbox) string {
	t := s.t
	s.awaitReady("web")
	eventually(t, "addresses", func() bool { return s.balancerAddress("one") != "" && s.balancerAddress("two") != "" })
	one, two := s.balancerAddress("one"), s.balancerAddress("two")
	low := s.kubectl("get", "service", "one", "-o", "jsonpath={.status.loadBalancer.ingress[0].ports[0].port}").ok()
	contains(t, s.crib("kube", "status").ok(), "Port 80/tcp of Service default/one is at "+one+":"+low)
	for _, to := range [][2]string{{"tcp", one + ":8080"}, {"tcp", two + ":8080"}, {"tcp", one + ":" + low}, {"udp", one + ":8080"}} {
		awaitOutput(t, "hello", func() *process { return start(t, s.command("workload", "ask", to[0], to[1], "hello")) })
	}

	s.kubectl("delete", "service", "two").ok()
	eventually(t, "a free port", func() bool {
		listener, err := net.Listen("tcp", two+":8080")
		return err == nil && listener.Close() == nil
	})
	s.apply(fmt.Sprintf(loadBalancer, "bare") + "  allocateLoadBalancerNodePorts: false\n")
	awaitOutput(t, "Service default/bare: port 80: it has no node port", func() *process { return s.crib("kube", "status") })
	s.kubectl("delete", "service", "bare").ok()
	return one
}

func checkMetrics(s *sandbox) {
	t := s.t
	awaitOutput(t, "crib ", func() *process { return s.kubectl("top", "node") })
	awaitOutput(t, "db-0", func() *process { return s.kubectl("top", "pod", "db-0") })
	awaitOutput(t, "web", func() *process { return s.kubectl("top", "pod", "-A") })
	equal(t, "selected", s.kubectl("get", "podmetrics", "-l", "app=web", "-o", "jsonpath={.items[*].metadata.name}").ok(), "web")
	s.kubectl("get", "podmetrics", "nothing").fails(1, "NotFound")
	s.kubectl("get", "podmetrics", "--as", "stranger").fails(1, "Forbidden")
	s.crib("shell", "--", "curl", "-sSk", "https://127.0.0.1:10263/apis/metrics.k8s.io/v1beta1/pods").fails(56, "certificate required")
	awaitOutput(t, "replicas: 2", func() *process {
		return s.kubectl("get", "deployment", "busy", "-o", "jsonpath=replicas: {.spec.replicas}")
	})
	s.kubectl("delete", "deployment/busy", "hpa/busy").ok()
}
