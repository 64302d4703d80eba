package machine

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"crib/images"
	"crib/internal/du"
	"crib/lab/runtimes"
	"crib/lab/spec"
	"crib/sandbox/api"
)

// Usage is what the kubelet takes the node to be using: its own pods' and images' share, and nothing else of the
// user's computer. So a browser cannot get a pod evicted. A resource that is under pressure is used up.
type Usage struct {
	Memory Share `json:"memory"` // in bytes of working set
	Disk   Share `json:"disk"`   // in bytes
	PIDs   Share `json:"pids"`   // each thread takes one

	ImageDisk Share `json:"imageDisk,omitzero"` // in bytes, if the node has one
}

// Share is how much of a resource is in use.
type Share struct {
	Used     uint64 `json:"used"`
	Capacity uint64 `json:"capacity"`
}

// meter has what is kept from one look at the usage to the next.
type meter struct {
	capacity  func() (spec.Shape, error)
	processes sampler[processUsage]
	files     sampler[fileUsage]
}

type processUsage struct{ workingSet, threads uint64 }

type fileUsage struct {
	ofRuntime, ofNode space
	containers        []string // whose layers are counted
}

// space is what some files take of a disk.
type space struct{ bytes, inodes uint64 }

func spaceOf(dir string) (s space) {
	s.bytes, s.inodes = du.Measure(dir)
	return s
}

func (s space) plus(other space) space { return space{s.bytes + other.bytes, s.inodes + other.inodes} }

// diskUsage is what statfs(2) tells of a disk.
type diskUsage struct {
	Share
	inodes uint64 // in use
}

func (m *machine) newMeter() *meter {
	return &meter{
		capacity:  sync.OnceValues(m.capacity),
		processes: sampler[processUsage]{measure: m.measureProcesses},
		files:     sampler[fileUsage]{measure: m.measureFiles, restFactor: 20},
	}
}

func (m *machine) inspectUsage(status *Status) error {
	status.Pressure = m.pressure()
	if why := CheckUsage(); why != nil {
		status.WhyNoUsage = why.Error()
		return nil //nolint:nilerr // the status now has the reason
	}
	memory, pids, err := m.processShares()
	if err != nil {
		return err
	}
	disk, imageDisk, err := m.diskUsages()
	if err != nil {
		return err
	}
	status.Usage = &Usage{Memory: memory, Disk: disk.Share, PIDs: pids, ImageDisk: imageDisk.Share}
	return nil
}

func (m *machine) shareOf(r Resource, used, capacity uint64) Share {
	if m.isUnderPressure(r) {
		used = capacity
	}
	return Share{min(used, capacity), capacity} // the kubelet subtracts them without a sign
}

func (m *machine) processShares() (memory, pids Share, err error) {
	capacity, err := m.meter.capacity()
	if err != nil {
		return memory, pids, err
	}
	maxPIDs, err := maxPIDs()
	if err != nil {
		return memory, pids, err
	}
	used := m.meter.processes.get()
	maxMemory := uint64(capacity.Memory / spec.Kibibyte * spec.Kibibyte) // as in /proc/meminfo
	return m.shareOf(Memory, used.workingSet, maxMemory), m.shareOf(PID, used.threads, maxPIDs), nil
}

// diskUsages returns no imageDisk for a node with one disk. As with containerd, containers' layers go with the images.
func (m *machine) diskUsages() (disk, imageDisk diskUsage, err error) {
	capacity, err := m.meter.capacity()
	if err != nil {
		return disk, imageDisk, err
	}
	files, err := m.currentFiles()
	if err != nil {
		return disk, imageDisk, err
	}
	usage := func(r Resource, used space, size spec.Size) diskUsage {
		return diskUsage{m.shareOf(r, used.bytes, uint64(size)), used.inodes}
	}
	if m.hasImageDisk() {
		return usage(Disk, files.ofNode, capacity.Disk), usage(Images, files.ofRuntime, capacity.ImageDisk), nil
	}
	disk = usage(Disk, files.ofNode.plus(files.ofRuntime), capacity.Disk)
	disk.Share = m.shareOf(Images, disk.Used, disk.Capacity)
	return disk, imageDisk, nil
}

// currentFiles shows at once what the kubelet has freed by deleting images and containers.
// It looks again right after that, and would evict a pod if nothing had changed.
func (m *machine) currentFiles() (fileUsage, error) {
	if m.hasOtherRuntime { // whose folder has its images too
		m.meter.files.expire()
		return m.meter.files.get(), nil
	}
	store, err := images.ReadShownUsage(m.layout.Images())
	if err != nil {
		return fileUsage{}, err
	}
	files := m.meter.files.get()
	if slices.ContainsFunc(files.containers, func(id string) bool { return !exists(m.layout.Container(id)) }) {
		m.meter.files.expire()
		files = m.meter.files.get()
	}
	files.ofRuntime = files.ofRuntime.plus(space{store.Bytes, store.Inodes})
	return files, nil
}

// measureProcesses asks the node, since a CRI call would show in the trace and meet the fault rules.
func (m *machine) measureProcesses() (sum processUsage, err error) {
	if m.hasOtherRuntime {
		used := runtimes.Measure()
		return processUsage{used.WorkingSet, used.Threads}, nil
	}
	ids, err := m.containerIDs()
	if err != nil {
		return sum, err
	}
	samples, err := api.Measure.Do(context.Background(), m.node, ids)
	for _, sample := range samples {
		sum.workingSet += sample.WorkingSet
		sum.threads += sample.Threads
	}
	return sum, err
}

// measureFiles adds up the containers' layers, the pods' logs and volumes, and all else on the node's disk.
func (m *machine) measureFiles() (sum fileUsage, err error) {
	sum.containers, err = m.containerIDs()
	if err != nil {
		return sum, err
	}
	containers := m.layout.Containers()
	if m.hasOtherRuntime {
		containers = runtimes.Root(m.layout)
	}
	sum.ofRuntime, sum.ofNode = spaceOf(containers), spaceOf(m.layout.Disk()).plus(spaceOf(KubeletRoot))
	return sum, nil
}

func (m *machine) containerIDs() (ids []string, err error) {
	folders, err := os.ReadDir(m.layout.Containers())
	for _, folder := range folders {
		ids = append(ids, folder.Name())
	}
	return ids, err
}

// maxPIDs takes the lower of the kernel's two limits, as the kubelet does.
func maxPIDs() (uint64, error) {
	var limits [2]uint64
	for i, path := range []string{"/proc/sys/kernel/pid_max", "/proc/sys/kernel/threads-max"} {
		text, err := os.ReadFile(path)
		if err != nil {
			return 0, err
		}
		limits[i], err = strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
		if err != nil {
			return 0, fmt.Errorf("read %s: %w", path, err)
		}
	}
	return min(limits[0], limits[1]), nil
}
