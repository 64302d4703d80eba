//go:build e2e

package e2e

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

func (s *sandbox) stats(id string) *cri.ContainerStats {
	s.t.Helper()
	return must(s.ContainerStats(s.ctx, &cri.ContainerStatsRequest{ContainerId: id}))(s.t).GetStats()
}

func (s *sandbox) cpu(id string) time.Duration {
	return time.Duration(s.stats(id).GetCpu().GetUsageCoreNanoSeconds().GetValue())
}

func between[T uint64 | time.Duration](t testing.TB, what string, got, low, high T) {
	t.Helper()
	if got < low || got > high {
		t.Errorf("%s: got %v, want %v to %v", what, got, low, high)
	}
}

// Sharing a PID namespace is the hard case for /proc.
func checkStatsAreEachContainersOwn(s *sandbox) {
	t := s.t
	pod := s.runPod(podConfig())
	start := func(script string) string {
		config := containerConfig(script)
		config.Linux.SecurityContext.NamespaceOptions.Pid = cri.NamespaceMode_POD
		return s.startIn(pod, config)
	}
	hog, quiet, busy := start("exec workload hog 64"), start(idle), start(idle)
	s.awaitLog(hog, "holding")
	before := s.cpu(quiet)
	s.sh(busy, "head -c 5000000 /dev/zero >/file; workload burn")

	eventually(t, "the exec's time", func() bool { return s.cpu(busy) > 900*time.Millisecond })
	between(t, "the busy one's CPU", s.cpu(busy), 900*time.Millisecond, 3*time.Second)
	between(t, "the quiet one's CPU meanwhile", s.cpu(quiet)-before, 0, 100*time.Millisecond)
	between(t, "the hog's memory", s.stats(hog).GetMemory().GetWorkingSetBytes().GetValue(), 64<<20, 80<<20)
	between(t, "the quiet one's memory", s.stats(quiet).GetMemory().GetWorkingSetBytes().GetValue(), 1, 8<<20)
	eventually(t, "the writable layer", func() bool { return s.stats(busy).GetWritableLayer().GetUsedBytes().GetValue() >= 5000000 })

	other, _ := s.serve(podConfig())
	s.sh(quiet, "workload ask tcp "+s.podStatus(other).GetNetwork().GetIp()+":80 "+strings.Repeat("x", 10000))
	whole := must(s.PodSandboxStats(s.ctx, &cri.PodSandboxStatsRequest{PodSandboxId: pod}))(t).GetStats().GetLinux()
	equal(t, "the pod's processes", whole.GetProcess().GetProcessCount().GetValue(), 3)
	between(t, "the pod's memory", whole.GetMemory().GetWorkingSetBytes().GetValue(), 64<<20, 100<<20)
	between(t, "the pod's traffic", whole.GetNetwork().GetDefaultInterface().GetTxBytes().GetValue(), 10000, 50000)
	contains(t, s.crictl("stats").ok(), hog[:13])
}

func TestStats(t *testing.T) { checkStatsAreEachContainersOwn(up(t)) }

func limited(script string, limits *cri.LinuxContainerResources) *cri.ContainerConfig {
	config := containerConfig(script)
	config.Linux.Resources = limits
	return config
}

func (s *sandbox) tryUpdate(id string, limits *cri.LinuxContainerResources) error {
	return errorOf(s.UpdateContainerResources(s.ctx, &cri.UpdateContainerResourcesRequest{ContainerId: id, Linux: limits}))
}

func TestLimitsWithoutACgroupAreNotPassedOffAsReal(t *testing.T) {
	s := up(t)
	if s.status().Limits.Enforced {
		t.Skip("the host lacks a way to be without a cgroup; scripts/test has one when root starts it")
	}
	id := s.start(limited(idle, &cri.LinuxContainerResources{MemoryLimitInBytes: 16 << 20, CpuQuota: 1000, OomScoreAdj: 900}))
	contains(t, s.crib("status").ok(), "limits   not enforced")
	for _, said := range []string{s.crib("logs").ok(), s.info(id)} {
		contains(t, said, "limits are not enforced for memory, cpu")
	}
	equal(t, "limits in the status", s.containerStatus(id).GetResources(), nil)
	wantCode(t, s.tryUpdate(id, &cri.LinuxContainerResources{CpuShares: 512}), codes.FailedPrecondition, "not enforced")
	equal(t, "oom_score_adj", s.sh(id, "cat /proc/1/oom_score_adj /proc/self/oom_score_adj"), "900\n900")

	metrics := s.crictl("metricsp").ok()
	contains(t, metrics, "container_memory_working_set_bytes", "container_network_receive_bytes_total")
	for _, sourceless := range []string{"container_spec_", "container_memory_failcnt", "container_cpu_cfs"} {
		equal(t, sourceless+" is reported", strings.Contains(metrics, sourceless), false)
	}
}
