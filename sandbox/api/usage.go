package api

import "time"

// Usage is what a container consumes at one moment. Sizes are in bytes.
type Usage struct {
	At                 time.Time
	UserCPU, SystemCPU time.Duration

	Memory, WorkingSet, Anonymous, MappedFiles, Swap uint64
	PageFaults, MajorPageFaults                      uint64

	Processes, Threads, Descriptors, Sockets uint64

	// Cgroup has the figures that only a cgroup knows, or is nil.
	Cgroup *CgroupUsage
}

// CPU is all the processor time so far.
func (s Usage) CPU() time.Duration { return s.UserCPU + s.SystemCPU }

// Add adds the figures that a pod's stats have.
func (s *Usage) Add(other Usage) {
	s.UserCPU += other.UserCPU
	s.SystemCPU += other.SystemCPU
	s.Memory += other.Memory
	s.WorkingSet += other.WorkingSet
	s.Anonymous += other.Anonymous
	s.PageFaults += other.PageFaults
	s.MajorPageFaults += other.MajorPageFaults
	s.Processes += other.Processes
}

// CgroupUsage holds a nil for each figure whose controller or file is missing.
type CgroupUsage struct {
	Periods, ThrottledPeriods, ThrottledMicroseconds *uint64

	Cache, Kernel, Peak, LimitHits, OOMKills *uint64
	MaxThreads                               *uint64 // 0 for no limit

	Disks                                   []DiskUsage
	CPUPressure, MemoryPressure, IOPressure *Pressure
}

// DiskUsage is the traffic of one block device.
type DiskUsage struct {
	Major, Minor                           uint32
	ReadBytes, WrittenBytes, Reads, Writes uint64
}

// Pressure is how much some, or all, of the tasks have waited for a resource.
type Pressure struct{ Some, Full Stall }

// Stall has shares of time in percent, over 10, 60 and 300 seconds.
type Stall struct {
	Avg10, Avg60, Avg300 float64
	Total                time.Duration
}
