package cri

import (
	"context"
	"io/fs"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/sandbox/api"
)

// measured is a container with its usage, from which both stats and metrics are made.
type measured struct {
	*container
	sample    *api.Usage // nil unless it is running
	nanoCores uint64
	layer     diskUsage
	limits    *cri.LinuxContainerResources // nil unless enforced
	startedAt time.Time
}

// measuredPod has the running containers of a running pod.
type measuredPod struct {
	*pod
	containers []measured
	traffic    *api.Traffic // nil in the node's network
	at         time.Time
}

func (r *Runtime) measure(ctx context.Context, containers []*container) ([]measured, error) {
	list, ids := make([]measured, len(containers)), make([]string, len(containers))
	r.mu.Lock()
	for i, c := range containers {
		list[i], ids[i] = measured{container: c, limits: c.enforcedLocked(), startedAt: c.status.StartedAt}, c.ID
	}
	r.mu.Unlock()
	samples, err := api.Measure.Do(ctx, r.node, ids)
	if err != nil {
		return nil, err
	}
	for i := range list {
		m := &list[i]
		if sample, ok := samples[m.ID]; ok {
			m.sample, m.nanoCores = &sample, m.meter.cpuRate(sample, m.startedAt)
		}
		m.layer = m.meter.disk(r.info.Layout.WritableLayer(m.ID))
	}
	return list, nil
}

var running = &cri.ContainerStateValue{State: cri.ContainerState_CONTAINER_RUNNING}

func (r *Runtime) measurePods(ctx context.Context, filter *cri.PodSandboxStatsFilter) ([]*measuredPod, error) {
	r.mu.Lock()
	pods := r.podsLocked(&cri.PodSandboxFilter{
		Id: filter.GetId(), LabelSelector: filter.GetLabelSelector(), State: &cri.PodSandboxStateValue{State: cri.PodSandboxState_SANDBOX_READY},
	})
	containers := r.containersLocked(&cri.ContainerFilter{PodSandboxId: filter.GetId(), State: running})
	r.mu.Unlock()

	list, byID := make([]*measuredPod, len(pods)), map[string]*measuredPod{}
	for i, p := range pods {
		list[i] = &measuredPod{pod: p, at: time.Now()}
		byID[p.ID] = list[i]
		if traffic, err := api.PodTraffic.Do(ctx, r.node, p.ID); err == nil { // else it has no link, or no longer
			list[i].traffic = &traffic
		}
	}
	all, err := r.measure(ctx, containers)
	for _, m := range all {
		if p := byID[m.PodID]; p != nil && m.sample != nil {
			p.containers = append(p.containers, m)
		}
	}
	return list, err
}

// meter remembers what it takes to tell a rate, and to not walk a large folder at every call.
type meter struct {
	mu           sync.Mutex
	older, newer cpuReading
	layer        diskUsage
	nextWalk     time.Time
}

type cpuReading struct {
	at   time.Time
	used time.Duration
}

// cpuRate averages since an earlier call that is at least a second ago, or else since the start.
func (m *meter) cpuRate(sample api.Usage, startedAt time.Time) (nanoCores uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.newer.at.IsZero() {
		m.older.at, m.newer.at = startedAt, startedAt
	}
	if sample.At.Sub(m.newer.at) >= time.Second {
		m.older, m.newer = m.newer, cpuReading{sample.At, sample.CPU()}
	}
	return uint64(float64(max(sample.CPU()-m.older.used, 0)) / max(sample.At.Sub(m.older.at), time.Millisecond).Seconds())
}

type diskUsage struct {
	at            time.Time
	bytes, inodes uint64
}

// disk spends at most a twentieth of the time walking.
func (m *meter) disk(dir string) diskUsage {
	m.mu.Lock()
	defer m.mu.Unlock()
	if start := time.Now(); start.After(m.nextWalk) {
		m.layer = walk(dir)
		m.nextWalk = start.Add(20 * time.Since(start))
	}
	return m.layer
}

func walk(dir string) diskUsage {
	total, seen := diskUsage{at: time.Now()}, map[uint64]bool{}
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		var stat syscall.Stat_t
		if syscall.Lstat(path, &stat) == nil && !seen[stat.Ino] { // the container may be deleting files meanwhile
			seen[stat.Ino] = true
			total.inodes++
			total.bytes += uint64(stat.Blocks) * 512
		}
		return nil
	})
	return total
}
