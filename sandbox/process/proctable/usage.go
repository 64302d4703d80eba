package proctable

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"crib/sandbox/api"
)

// tick is the unit of the times in /proc/PID/stat: 1/USER_HZ, which is the same on every Linux that Go runs on.
const tick = 10 * time.Millisecond

// ByMountNamespace groups all pids by their mount namespace, in one scan of /proc.
func ByMountNamespace() (map[uint64][]int, error) {
	pids, err := PIDs()
	groups := map[uint64][]int{}
	for _, pid := range pids {
		namespace := MountNamespace(pid)
		groups[namespace] = append(groups[namespace], pid)
	}
	return groups, err
}

// Measure adds up the usage of the processes, and of the children that they have reaped.
// A process that ends meanwhile adds nothing.
func Measure(pids []int) api.Usage {
	s := api.Usage{At: time.Now()}
	for _, pid := range pids {
		fields := statFields(pid)
		if fields == nil {
			continue
		}
		field := func(i int) uint64 {
			n, _ := strconv.ParseUint(fields[i], 10, 64)
			return n
		}
		s.Processes++
		s.Threads += field(threadsField)
		s.UserCPU += time.Duration(field(userTimeField)+field(childUserTimeField)) * tick
		s.SystemCPU += time.Duration(field(systemTimeField)+field(childSystemTimeField)) * tick
		s.MajorPageFaults += field(majorFaultsField) + field(childMajorFaultsField)
		s.PageFaults += field(minorFaultsField) + field(childMinorFaultsField)
		addMemory(&s, pid)
		addDescriptors(&s, pid)
	}
	s.WorkingSet = s.Memory
	return s
}

// CPUTime returns how long a process or a thread has run, by its folder in any /proc, or 0 if it has ended.
func CPUTime(dir string) time.Duration {
	fields := readStat(dir)
	if fields == nil {
		return 0
	}
	user, _ := strconv.Atoi(fields[userTimeField])
	system, _ := strconv.Atoi(fields[systemTimeField])
	return time.Duration(user+system) * tick
}

// addMemory uses proportional set sizes (PSS), which divide a shared page among its users so that it counts only once.
func addMemory(s *api.Usage, pid int) {
	totals := map[string]*uint64{
		"Pss:": &s.Memory, "Pss_Anon:": &s.Anonymous, "Pss_File:": &s.MappedFiles, "SwapPss:": &s.Swap,
	}
	rollup, _ := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
	for line := range strings.Lines(string(rollup)) {
		if fields := strings.Fields(line); len(fields) > 1 && totals[fields[0]] != nil {
			kibibytes, _ := strconv.ParseUint(fields[1], 10, 64)
			*totals[fields[0]] += kibibytes << 10
		}
	}
}

// maxDescriptors is where the count of a container's descriptors stops. Each costs a
// system call and some memory, and every one of its processes may hold a million.
const maxDescriptors = 1 << 16

func addDescriptors(s *api.Usage, pid int) {
	if s.Descriptors >= maxDescriptors {
		return
	}
	dir, err := os.Open(fmt.Sprintf("/proc/%d/fd/", pid))
	if err != nil {
		return
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(int(maxDescriptors - s.Descriptors))
	for _, name := range names {
		s.Descriptors++
		if target, _ := os.Readlink(dir.Name() + name); strings.HasPrefix(target, "socket:") {
			s.Sockets++
		}
	}
}
