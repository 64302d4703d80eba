package cri

import (
	"context"

	"google.golang.org/grpc"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/net/nodenet"
	"crib/sandbox/api"
)

func (r *Runtime) ContainerStats(
	ctx context.Context, request *cri.ContainerStatsRequest,
) (*cri.ContainerStatsResponse, error) {
	c, err := r.container(request.GetContainerId())
	if err != nil {
		return nil, err
	}
	list, err := r.measure(ctx, []*container{c})
	if err != nil {
		return nil, err
	}
	return &cri.ContainerStatsResponse{Stats: r.containerStats(list[0])}, nil
}

func (r *Runtime) ListContainerStats(
	ctx context.Context, request *cri.ListContainerStatsRequest,
) (*cri.ListContainerStatsResponse, error) {
	stats, err := r.listContainerStats(ctx, request.GetFilter())
	return &cri.ListContainerStatsResponse{Stats: stats}, err
}

func (r *Runtime) StreamContainerStats(
	request *cri.StreamContainerStatsRequest, stream grpc.ServerStreamingServer[cri.StreamContainerStatsResponse],
) error {
	stats, err := r.listContainerStats(stream.Context(), request.GetFilter())
	if err != nil {
		return err
	}
	return sendInBatches(stats, func(batch []*cri.ContainerStats) error {
		return stream.Send(&cri.StreamContainerStatsResponse{ContainerStats: batch})
	})
}

func (r *Runtime) listContainerStats(
	ctx context.Context, filter *cri.ContainerStatsFilter,
) (stats []*cri.ContainerStats, err error) {
	r.mu.Lock()
	containers := r.containersLocked(viewOf(ctx), &cri.ContainerFilter{
		Id: filter.GetId(), PodSandboxId: filter.GetPodSandboxId(), LabelSelector: filter.GetLabelSelector(), State: running,
	})
	r.mu.Unlock()
	list, err := r.measure(ctx, containers)
	if err != nil {
		return nil, err
	}
	for _, m := range list {
		if m.sample != nil {
			stats = append(stats, r.containerStats(m))
		}
	}
	return stats, nil
}

func (r *Runtime) PodSandboxStats(
	ctx context.Context, request *cri.PodSandboxStatsRequest,
) (*cri.PodSandboxStatsResponse, error) {
	p, err := r.pod(request.GetPodSandboxId())
	if err != nil {
		return nil, err
	}
	stats, err := r.listPodStats(ctx, &cri.PodSandboxStatsFilter{Id: p.ID})
	if err != nil {
		return nil, err
	}
	if len(stats) == 0 {
		return nil, errPodStopped(p)
	}
	return &cri.PodSandboxStatsResponse{Stats: stats[0]}, nil
}

func (r *Runtime) ListPodSandboxStats(
	ctx context.Context, request *cri.ListPodSandboxStatsRequest,
) (*cri.ListPodSandboxStatsResponse, error) {
	stats, err := r.listPodStats(ctx, request.GetFilter())
	return &cri.ListPodSandboxStatsResponse{Stats: stats}, err
}

func (r *Runtime) StreamPodSandboxStats(
	request *cri.StreamPodSandboxStatsRequest, stream grpc.ServerStreamingServer[cri.StreamPodSandboxStatsResponse],
) error {
	stats, err := r.listPodStats(stream.Context(), request.GetFilter())
	if err != nil {
		return err
	}
	return sendInBatches(stats, func(batch []*cri.PodSandboxStats) error {
		return stream.Send(&cri.StreamPodSandboxStatsResponse{PodSandboxStats: batch})
	})
}

func (r *Runtime) listPodStats(
	ctx context.Context, filter *cri.PodSandboxStatsFilter,
) (stats []*cri.PodSandboxStats, err error) {
	pods, err := r.measurePods(ctx, filter)
	if err != nil {
		return nil, err
	}
	for _, p := range pods {
		stats = append(stats, r.podStats(p))
	}
	return stats, nil
}

func (r *Runtime) containerStats(m measured) *cri.ContainerStats {
	config := m.config()
	stats := &cri.ContainerStats{
		Attributes: &cri.ContainerAttributes{
			Id: m.ID, Metadata: config.GetMetadata(), Labels: config.GetLabels(), Annotations: config.GetAnnotations(),
		},
		WritableLayer: &cri.FilesystemUsage{
			Timestamp: m.layer.at.UnixNano(), FsId: &cri.FilesystemIdentifier{Mountpoint: r.info.Layout.Images()},
			UsedBytes: value(m.layer.bytes), InodesUsed: value(m.layer.inodes),
		},
	}
	s := m.sample
	if s == nil {
		return stats
	}
	SetUsage(stats, *s, m.nanoCores, m.limits)
	return stats
}

// SetUsage puts a sample in a container's stats, in place of any figures that those have.
func SetUsage(stats *cri.ContainerStats, s api.Usage, nanoCores uint64, limits *cri.LinuxContainerResources) {
	stats.Cpu, stats.Memory, stats.Io = cpuUsage(s, nanoCores), memoryUsage(s), nil
	stats.Swap = &cri.SwapUsage{Timestamp: s.At.UnixNano(), SwapUsageBytes: value(s.Swap)}
	if limit := limits.GetMemoryLimitInBytes(); limit > 0 {
		stats.Memory.AvailableBytes = value(uint64(limit) - min(uint64(limit), s.WorkingSet))
	}
	if s.Cgroup != nil {
		stats.Cpu.Psi, stats.Memory.Psi = pressure(s.Cgroup.CPUPressure), pressure(s.Cgroup.MemoryPressure)
		stats.Io = &cri.IoUsage{Timestamp: s.At.UnixNano(), Psi: pressure(s.Cgroup.IOPressure)}
	}
}

// podStats adds up the running containers.
func (r *Runtime) podStats(p *measuredPod) *cri.PodSandboxStats {
	linux, sum := &cri.LinuxPodSandboxStats{}, api.Usage{At: p.at}
	var nanoCores uint64
	for _, m := range p.containers {
		linux.Containers = append(linux.Containers, r.containerStats(m))
		sum.Add(*m.sample)
		nanoCores += m.nanoCores
	}
	linux.Cpu, linux.Memory = cpuUsage(sum, nanoCores), memoryUsage(sum)
	linux.Process = &cri.ProcessUsage{Timestamp: p.at.UnixNano(), ProcessCount: value(sum.Processes)}
	if t := p.traffic; t != nil {
		linux.Network = &cri.NetworkUsage{Timestamp: p.at.UnixNano(), DefaultInterface: &cri.NetworkInterfaceUsage{
			Name: nodenet.PodInterface, RxBytes: value(t.RxBytes), RxErrors: value(t.RxErrors),
			TxBytes: value(t.TxBytes), TxErrors: value(t.TxErrors),
		}}
	}
	config := p.config()
	return &cri.PodSandboxStats{
		Attributes: &cri.PodSandboxAttributes{
			Id: p.ID, Metadata: config.GetMetadata(), Labels: config.GetLabels(), Annotations: config.GetAnnotations(),
		},
		Linux: linux,
	}
}

func cpuUsage(s api.Usage, nanoCores uint64) *cri.CpuUsage {
	return &cri.CpuUsage{
		Timestamp: s.At.UnixNano(), UsageCoreNanoSeconds: value(uint64(s.CPU())), UsageNanoCores: value(nanoCores),
	}
}

func memoryUsage(s api.Usage) *cri.MemoryUsage {
	return &cri.MemoryUsage{
		Timestamp: s.At.UnixNano(), UsageBytes: value(s.Memory), WorkingSetBytes: value(s.WorkingSet),
		RssBytes: value(s.Anonymous), PageFaults: value(s.PageFaults), MajorPageFaults: value(s.MajorPageFaults),
	}
}

func pressure(p *api.Pressure) *cri.PsiStats {
	if p == nil {
		return nil
	}
	stall := func(s api.Stall) *cri.PsiData {
		return &cri.PsiData{Total: uint64(s.Total), Avg10: s.Avg10, Avg60: s.Avg60, Avg300: s.Avg300}
	}
	return &cri.PsiStats{Some: stall(p.Some), Full: stall(p.Full)}
}

func value(n uint64) *cri.UInt64Value { return &cri.UInt64Value{Value: n} }
