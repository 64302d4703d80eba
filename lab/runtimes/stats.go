package runtimes

import (
	"context"
	"encoding/json"

	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/cri"
	"crib/sandbox/process/proctable"
)

// measureWithoutCgroup mends a reply with containers' stats, in a sandbox that has no cgroup. For each container the
// runtime then reports the cgroup that crib was started in. crib measures the processes, as for its own runtime.
func (r *Runtime) measureWithoutCgroup(ctx context.Context, reply any) {
	var all []*runtimeapi.ContainerStats
	switch reply := reply.(type) {
	case *runtimeapi.ContainerStatsResponse:
		all = append(all, reply.GetStats())
	case *runtimeapi.ListContainerStatsResponse:
		all = reply.GetStats()
	case *runtimeapi.StreamContainerStatsResponse:
		all = reply.GetContainerStats()
	}
	if len(all) == 0 || r.own.Node().Cgroup.Exists() {
		return
	}
	groups, _ := proctable.ByMountNamespace() // /proc is always there
	for _, stats := range all {
		request := &runtimeapi.ContainerStatusRequest{ContainerId: stats.GetAttributes().GetId(), Verbose: true}
		status, _ := r.cri.ContainerStatus(ctx, request) // one that has just gone has no process
		var info struct{ PID int }
		_ = json.Unmarshal([]byte(status.GetInfo()["info"]), &info)
		stats.Cpu, stats.Memory, stats.Swap, stats.Io = nil, nil, nil, nil
		if namespace := proctable.MountNamespace(info.PID); namespace != 0 {
			cri.SetUsage(stats, proctable.Measure(groups[namespace]), 0, status.GetStatus().GetResources().GetLinux())
			stats.Cpu.UsageNanoCores = nil // a kubelet works that out from two samples
		}
	}
}
