package spec

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// HugePagesDir is where the kernel lists them.
const HugePagesDir = "/sys/kernel/mm/hugepages"

// Complete fills in what the shape leaves out, with what the kubelet then sees, except for disks, threads and caches.
func (s Shape) Complete() (Shape, error) {
	var info unix.Sysinfo_t
	if err := unix.Sysinfo(&info); err != nil {
		return s, os.NewSyscallError("sysinfo", err)
	}
	cpuinfo, err := os.ReadFile("/proc/cpuinfo")
	if err != nil {
		return s, err
	}
	if !s.InventsTopology() {
		nodes, _ := filepath.Glob("/sys/devices/system/node/node[0-9]*") // none on a kernel without NUMA
		s.NUMA, s.HugePages = len(nodes), realHugePages()
	}
	s.NUMA = s.NUMANodes()
	s.CPUs = cmp.Or(s.CPUs, strings.Count("\n"+string(cpuinfo), "\nprocessor"))
	s.Memory = cmp.Or(s.Memory, Size(info.Totalram)*Size(info.Unit))
	s.Swap = cmp.Or(s.Swap, new(Size(info.Totalswap)*Size(info.Unit)))
	return s, nil
}

func realHugePages() map[Size]int {
	pages := map[Size]int{}
	entries, _ := os.ReadDir(HugePagesDir) // none on a kernel without huge pages
	for _, entry := range entries {
		text, _ := os.ReadFile(filepath.Join(HugePagesDir, entry.Name(), "nr_hugepages"))
		var kB int64
		var count int
		_, err := fmt.Sscanf(entry.Name()+" "+string(text), "hugepages-%dkB %d", &kB, &count)
		if err == nil && count > 0 {
			pages[Size(kB)*Kibibyte] = count
		}
	}
	return pages
}
