package machine

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"k8s.io/utils/cpuset"

	"crib/internal/cause"
	"crib/lab/spec"
)

// The kubelet learns its computer from these, through cAdvisor.
const (
	cpuDir  = "/sys/devices/system/cpu"
	numaDir = "/sys/devices/system/node"
)

// showShape gives the shape to the kubelet that this thread is about to start.
func (m *machine) showShape() error {
	if m.shape.Memory != 0 || m.shape.Swap != nil {
		text, err := os.ReadFile("/proc/meminfo")
		if err != nil {
			return err
		}
		if err := m.view.put("/proc/meminfo", meminfo(m.shape, string(text))); err != nil {
			return err
		}
	}
	// A kernel without swap has no such file, and the kubelet then goes by /proc/meminfo alone.
	if m.shape.Swap != nil && exists("/proc/swaps") {
		if err := m.view.put("/proc/swaps", swaps(*m.shape.Swap)); err != nil {
			return err
		}
	}
	if !m.shape.InventsTopology() {
		return nil
	}
	if err := m.topologyWritten(); err != nil {
		return err
	}
	if err := m.view.cover("/proc/cpuinfo"); err != nil {
		return err
	}
	if err := m.view.replaceEntries("/sys/devices/system", "cpu", "node"); err != nil {
		return err
	}
	return m.view.replaceEntries("/sys/kernel/mm", "hugepages")
}

// meminfo returns the real /proc/meminfo with the shape's totals.
func meminfo(s spec.Shape, text string) string {
	set := func(names string, size spec.Size) {
		line := regexp.MustCompile(`(?m)^(` + names + `):.*$`)
		text = line.ReplaceAllString(text, fmt.Sprintf("$1: %d kB", size/spec.Kibibyte))
	}
	if s.Memory != 0 {
		set("MemTotal|MemFree|MemAvailable", s.Memory)
	}
	if s.Swap != nil {
		set("SwapTotal|SwapFree", *s.Swap)
	}
	return text
}

func swaps(size spec.Size) string {
	const header = "Filename\tType\tSize\tUsed\tPriority\n"
	if size == 0 {
		return header
	}
	return header + fmt.Sprintf("/swapfile\tfile\t%d\t0\t-2\n", size/spec.Kibibyte)
}

// writeTopology writes the files that describe the CPUs and the NUMA nodes. Each NUMA node is a socket.
func (m *machine) writeTopology() error {
	s, err := m.shape.Complete()
	if err != nil {
		return err
	}
	t := newTree()
	all := fmt.Sprintf("0-%d\n", s.CPUs-1)
	t.files[cpuDir+"/online"], t.files[cpuDir+"/present"] = all, all
	// A pod's memory allocator may keep a slot for each possible CPU, and it runs on the real ones.
	t.files[cpuDir+"/possible"] = fmt.Sprintf("0-%d\n", max(s.CPUs-1, lastRealCPU()))
	t.dirs = append(t.dirs, spec.HugePagesDir)
	for size, count := range s.HugePages {
		t.files[hugePagesFile(spec.HugePagesDir, size)] = fmt.Sprintln(count)
	}
	for node := range s.NUMA {
		addNUMANode(t, s, node)
	}
	addCores(t, s)
	if s.L3Caches != 0 {
		addCaches(t, s)
	}
	return m.view.writeTree(t)
}

func lastRealCPU() int {
	text, _ := os.ReadFile(cpuDir + "/possible") // without it, no program goes by it
	possible, _ := cpuset.Parse(strings.TrimSpace(string(text)))
	return slices.Max(append(possible.List(), 0))
}

func addNUMANode(t *tree, s spec.Shape, node int) {
	dir := fmt.Sprintf("%s/node%d", numaDir, node)
	t.files[dir+"/meminfo"] = fmt.Sprintf("Node %d MemTotal: %d kB\n", node, s.MemoryOf(node)/spec.Kibibyte)
	// As in ACPI, 10 is a node's distance from itself.
	distances := strings.Repeat("20 ", node) + "10" + strings.Repeat(" 20", s.NUMA-node-1)
	t.files[dir+"/distance"] = distances + "\n"
	for size, count := range s.HugePages {
		t.files[hugePagesFile(dir+"/hugepages", size)] = fmt.Sprintln(spec.Share(count, s.NUMA, node))
	}
}

func hugePagesFile(dir string, size spec.Size) string {
	return fmt.Sprintf("%s/hugepages-%dkB/nr_hugepages", dir, size/spec.Kibibyte)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// CheckHost refuses a shape that a kubelet cannot be shown on this host.
func CheckHost(s spec.Shape) error {
	if s.Disk != 0 && CheckUsage() != nil {
		return cause.Unsupported.Errorf("--disk cannot work here: %w", CheckUsage())
	}
	if s.ImageDisk != 0 && CheckUsage() != nil {
		return cause.Unsupported.Errorf("--image-disk cannot work here: %w", CheckUsage())
	}
	return nil
}
