package cgroup

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"crib/sandbox/api"
)

// table is a file with a name and a number on each line.
type table map[string]*uint64

func (g Group) table(name string) table {
	t := table{}
	for line := range strings.Lines(g.read(name)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		t[key] = number(value)
	}
	return t
}

func (t table) get(key string) uint64 { return orZero(t[key]) }

// number parses a cgroup's value. "max", which means no limit, gives 0. A missing value gives nil.
func number(text string) *uint64 {
	if text == "max" {
		text = "0"
	}
	if n, err := strconv.ParseUint(text, 10, 64); err == nil {
		return &n
	}
	return nil
}

func orZero(n *uint64) uint64 {
	if n == nil {
		return 0
	}
	return *n
}

// OOMKilled reports whether the kernel has killed a process of g for lack of memory.
func (g Group) OOMKilled() bool { return g.table("memory.events").get("oom_kill") > 0 }

// Measure takes a sample from proctable.Measure. It replaces the figures that /proc
// could only estimate, and adds those that only a cgroup has.
func (g Group) Measure(s *api.Usage) {
	cpu, memory, events := g.table("cpu.stat"), g.table("memory.stat"), g.table("memory.events")
	s.UserCPU = time.Duration(cpu.get("user_usec")) * time.Microsecond
	s.SystemCPU = time.Duration(cpu.get("system_usec")) * time.Microsecond
	if current := number(g.read("memory.current")); current != nil {
		s.Memory, s.WorkingSet = *current, *current-min(*current, memory.get("inactive_file"))
		s.Anonymous, s.MappedFiles = memory.get("anon"), memory.get("file_mapped")
		s.PageFaults, s.MajorPageFaults = memory.get("pgfault"), memory.get("pgmajfault")
		s.Swap = orZero(number(g.read("memory.swap.current")))
	}
	s.Cgroup = &api.CgroupUsage{
		Periods: cpu["nr_periods"], ThrottledPeriods: cpu["nr_throttled"], ThrottledMicroseconds: cpu["throttled_usec"],
		Cache: memory["file"], Kernel: memory["kernel"], Peak: number(g.read("memory.peak")),
		LimitHits: events["max"], OOMKills: events["oom_kill"], MaxThreads: number(g.read("pids.max")),
		Disks:       parseDisks(g.read("io.stat")),
		CPUPressure: parsePressure(g.read("cpu.pressure")), IOPressure: parsePressure(g.read("io.pressure")),
		MemoryPressure: parsePressure(g.read("memory.pressure")),
	}
}

func parseDisks(text string) (disks []api.DiskUsage) {
	for line := range strings.Lines(text) {
		var d api.DiskUsage
		_, err := fmt.Sscanf(line, "%d:%d rbytes=%d wbytes=%d rios=%d wios=%d",
			&d.Major, &d.Minor, &d.ReadBytes, &d.WrittenBytes, &d.Reads, &d.Writes)
		if err == nil {
			disks = append(disks, d)
		}
	}
	return disks
}

func parsePressure(text string) *api.Pressure {
	var p api.Pressure
	const stall = " avg10=%f avg60=%f avg300=%f total=%d"
	_, err := fmt.Sscanf(text, "some"+stall+"\nfull"+stall,
		&p.Some.Avg10, &p.Some.Avg60, &p.Some.Avg300, &p.Some.Total,
		&p.Full.Avg10, &p.Full.Avg60, &p.Full.Avg300, &p.Full.Total)
	if err != nil {
		return nil
	}
	p.Some.Total *= time.Microsecond
	p.Full.Total *= time.Microsecond
	return &p
}
