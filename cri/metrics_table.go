package cri

import (
	"fmt"
	"syscall"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/net/nodenet"
	"crib/sandbox/api"
)

const counter, gauge = cri.MetricType_COUNTER, cri.MetricType_GAUGE

func podMetrics() []metric[*measuredPod] {
	network := func(name, help string, read func(api.Traffic) uint64) metric[*measuredPod] {
		name = "container_network_" + name + "_total"
		return metric[*measuredPod]{name, help, counter, []string{"interface"}, func(p *measuredPod) []reading {
			if p.traffic == nil {
				return nil
			}
			return []reading{{read(*p.traffic), []string{nodenet.PodInterface}}}
		}}
	}
	return []metric[*measuredPod]{
		network("receive_bytes", "Bytes received", func(t api.Traffic) uint64 { return t.RxBytes }),
		network("receive_packets", "Packets received", func(t api.Traffic) uint64 { return t.RxPackets }),
		network("receive_packets_dropped", "Packets dropped on the way in",
			func(t api.Traffic) uint64 { return t.RxDropped }),
		network("receive_errors", "Errors in receiving", func(t api.Traffic) uint64 { return t.RxErrors }),
		network("transmit_bytes", "Bytes sent", func(t api.Traffic) uint64 { return t.TxBytes }),
		network("transmit_packets", "Packets sent", func(t api.Traffic) uint64 { return t.TxPackets }),
		network("transmit_packets_dropped", "Packets dropped on the way out",
			func(t api.Traffic) uint64 { return t.TxDropped }),
		network("transmit_errors", "Errors in sending", func(t api.Traffic) uint64 { return t.TxErrors }),
	}
}

// onDisk is a container, with the file system that holds its writable layer.
type onDisk struct {
	measured
	disk *syscall.Statfs_t
}

// containerMetrics reports times in whole seconds, since the CRI's values are integers.
func containerMetrics() []metric[onDisk] {
	return []metric[onDisk]{
		always("last_seen", "When it was measured, in Unix time", gauge,
			func(c onDisk) uint64 { return uint64(c.sample.At.Unix()) }),
		always("start_time_seconds", "When it started, in Unix time", gauge,
			func(c onDisk) uint64 { return uint64(c.startedAt.Unix()) }),

		always("cpu_usage_seconds_total", "Processor time", counter,
			func(c onDisk) uint64 { return uint64(c.sample.CPU().Seconds()) }),
		always("cpu_user_seconds_total", "Processor time in user mode", counter,
			func(c onDisk) uint64 { return uint64(c.sample.UserCPU.Seconds()) }),
		always("cpu_system_seconds_total", "Processor time in the kernel", counter,
			func(c onDisk) uint64 { return uint64(c.sample.SystemCPU.Seconds()) }),
		ofCgroup("cpu_cfs_periods_total", "Quota periods that have passed", counter,
			func(g *api.CgroupUsage) *uint64 { return g.Periods }),
		ofCgroup("cpu_cfs_throttled_periods_total", "Periods in which the quota ran out", counter,
			func(g *api.CgroupUsage) *uint64 { return g.ThrottledPeriods }),
		ofCgroup("cpu_cfs_throttled_seconds_total", "Time spent waiting for quota", counter, throttledSeconds),

		always("memory_usage_bytes", "Memory in use", gauge, func(c onDisk) uint64 { return c.sample.Memory }),
		always("memory_working_set_bytes", "Memory in use, less idle cache", gauge,
			func(c onDisk) uint64 { return c.sample.WorkingSet }),
		always("memory_rss", "Anonymous memory", gauge, func(c onDisk) uint64 { return c.sample.Anonymous }),
		always("memory_mapped_file", "Memory in mapped files", gauge,
			func(c onDisk) uint64 { return c.sample.MappedFiles }),
		always("memory_swap", "Swap in use", gauge, func(c onDisk) uint64 { return c.sample.Swap }),
		{"container_memory_failures_total", "Page faults", counter, []string{"failure_type", "scope"}, pageFaults},
		ofCgroup("memory_cache", "Page cache", gauge, func(g *api.CgroupUsage) *uint64 { return g.Cache }),
		ofCgroup("memory_kernel_usage", "Kernel memory", gauge, func(g *api.CgroupUsage) *uint64 { return g.Kernel }),
		ofCgroup("memory_max_usage_bytes", "The most memory ever in use", gauge,
			func(g *api.CgroupUsage) *uint64 { return g.Peak }),
		ofCgroup("memory_failcnt", "Times that memory reached its limit", counter,
			func(g *api.CgroupUsage) *uint64 { return g.LimitHits }),
		ofCgroup("oom_events_total", "Processes killed for lack of memory", counter,
			func(g *api.CgroupUsage) *uint64 { return g.OOMKills }),

		always("processes", "Processes", gauge, func(c onDisk) uint64 { return c.sample.Processes }),
		always("threads", "Threads", gauge, func(c onDisk) uint64 { return c.sample.Threads }),
		always("file_descriptors", "Open descriptors", gauge, func(c onDisk) uint64 { return c.sample.Descriptors }),
		always("sockets", "Open sockets", gauge, func(c onDisk) uint64 { return c.sample.Sockets }),
		ofCgroup("threads_max", "The limit on threads, or 0 for none", gauge,
			func(g *api.CgroupUsage) *uint64 { return g.MaxThreads }),

		always("fs_usage_bytes", "Size of the writable layer", gauge, func(c onDisk) uint64 { return c.layer.bytes }),
		always("fs_limit_bytes", "Size of its file system", gauge,
			func(c onDisk) uint64 { return c.disk.Blocks * uint64(c.disk.Bsize) }),
		always("fs_inodes_total", "Inodes of its file system", gauge, func(c onDisk) uint64 { return c.disk.Files }),
		always("fs_inodes_free", "Free inodes of its file system", gauge,
			func(c onDisk) uint64 { return c.disk.Ffree }),
		ofDisks("fs_reads_total", "Reads from a disk", func(d api.DiskUsage) uint64 { return d.Reads }),
		ofDisks("fs_writes_total", "Writes to a disk", func(d api.DiskUsage) uint64 { return d.Writes }),
		ofDisks("fs_reads_bytes_total", "Bytes read from a disk", func(d api.DiskUsage) uint64 { return d.ReadBytes }),
		ofDisks("fs_writes_bytes_total", "Bytes written to a disk",
			func(d api.DiskUsage) uint64 { return d.WrittenBytes }),
		ofDisks("blkio_device_usage_total", "Bytes to and from a disk",
			func(d api.DiskUsage) uint64 { return d.ReadBytes + d.WrittenBytes }),

		ofLimits("cpu_period", "The quota's period, in microseconds", (*cri.LinuxContainerResources).GetCpuPeriod),
		ofLimits("cpu_quota", "Processor time allowed in a period", (*cri.LinuxContainerResources).GetCpuQuota),
		ofLimits("cpu_shares", "Weight against other containers", (*cri.LinuxContainerResources).GetCpuShares),
		ofLimits("memory_limit_bytes", "The limit on memory", (*cri.LinuxContainerResources).GetMemoryLimitInBytes),
		ofLimits("memory_swap_limit_bytes", "The limit on memory and swap",
			(*cri.LinuxContainerResources).GetMemorySwapLimitInBytes),
	}
}

func pageFaults(c onDisk) []reading {
	return []reading{
		{c.sample.PageFaults, []string{"pgfault", "container"}},
		{c.sample.MajorPageFaults, []string{"pgmajfault", "container"}},
	}
}

func throttledSeconds(g *api.CgroupUsage) *uint64 {
	if g.ThrottledMicroseconds == nil {
		return nil
	}
	return new(*g.ThrottledMicroseconds / 1e6)
}

// always makes a metric that every host can supply.
func always(name, help string, kind cri.MetricType, read func(onDisk) uint64) metric[onDisk] {
	return metric[onDisk]{"container_" + name, help, kind, nil, func(c onDisk) []reading {
		return []reading{{value: read(c)}}
	}}
}

// ofCgroup makes a metric that needs a cgroup.
func ofCgroup(name, help string, kind cri.MetricType, read func(*api.CgroupUsage) *uint64) metric[onDisk] {
	return metric[onDisk]{"container_" + name, help, kind, nil, func(c onDisk) []reading {
		if c.sample.Cgroup == nil || read(c.sample.Cgroup) == nil {
			return nil
		}
		return []reading{{value: *read(c.sample.Cgroup)}}
	}}
}

// ofDisks makes a metric with a reading for each block device.
func ofDisks(name, help string, read func(api.DiskUsage) uint64) metric[onDisk] {
	return metric[onDisk]{"container_" + name, help, counter, []string{"device"}, func(c onDisk) (readings []reading) {
		if c.sample.Cgroup == nil {
			return nil
		}
		for _, disk := range c.sample.Cgroup.Disks {
			readings = append(readings, reading{read(disk), []string{fmt.Sprint(disk.Major, ":", disk.Minor)}})
		}
		return readings
	}}
}

// ofLimits makes a metric for a limit, which is reported only if it is set and enforced.
func ofLimits(name, help string, read func(*cri.LinuxContainerResources) int64) metric[onDisk] {
	return metric[onDisk]{"container_spec_" + name, help, gauge, nil, func(c onDisk) []reading {
		if read(c.limits) <= 0 {
			return nil
		}
		return []reading{{value: uint64(read(c.limits))}}
	}}
}
