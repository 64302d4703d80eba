package machine

import (
	"fmt"
	"os"
	"regexp"
	"strings"
)

// The kubelet learns its computer from these, through cAdvisor.
const (
	cpuDir       = "/sys/devices/system/cpu"
	numaDir      = "/sys/devices/system/node"
	hugePagesDir = "/sys/kernel/mm/hugepages"
)

// showShape gives the shape to the kubelet that this thread is about to start.
func (m *machine) showShape() error {
	if m.shape.Memory != 0 || m.shape.Swap != nil {
		text, err := os.ReadFile("/proc/meminfo")
		if err != nil {
			return err
		}
		if err := m.view.put("/proc/meminfo", m.shape.meminfo(string(text))); err != nil {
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
func (s Shape) meminfo(text string) string {
	set := func(names string, size Size) {
		line := regexp.MustCompile(`(?m)^(` + names + `):.*$`)
		text = line.ReplaceAllString(text, fmt.Sprintf("$1: %d kB", size/kibibyte))
	}
	if s.Memory != 0 {
		set("MemTotal|MemFree|MemAvailable", s.Memory)
	}
	if s.Swap != nil {
		set("SwapTotal|SwapFree", *s.Swap)
	}
	return text
}

func swaps(size Size) string {
	const header = "Filename\tType\tSize\tUsed\tPriority\n"
	if size == 0 {
		return header
	}
	return header + fmt.Sprintf("/swapfile\tfile\t%d\t0\t-2\n", size/kibibyte)
}

// writeTopology writes the files that describe the CPUs and the NUMA nodes. Each NUMA node is a socket with a run
// of CPUs, and each CPU is a core of its own.
func (m *machine) writeTopology() error {
	s, err := m.shape.Complete()
	if err != nil {
		return err
	}
	t := newTree()
	all := fmt.Sprintf("0-%d\n", s.CPUs-1)
	t.files[cpuDir+"/online"], t.files[cpuDir+"/possible"], t.files[cpuDir+"/present"] = all, all, all
	t.dirs = append(t.dirs, hugePagesDir)
	for size, count := range s.HugePages {
		t.files[hugePagesFile(hugePagesDir, size)] = fmt.Sprintln(count)
	}
	var cpuinfo strings.Builder
	cpu := 0
	for node := range s.NUMA {
		s.addNUMANode(t, node)
		for range share(s.CPUs, s.NUMA, node) {
			addCPU(t, cpu, node)
			fmt.Fprintf(&cpuinfo, "processor\t: %d\nvendor_id\t: crib\ncpu MHz\t\t: 2000.000\n"+
				"physical id\t: %d\ncore id\t\t: %d\n\n", cpu, node, cpu)
			cpu++
		}
	}
	t.files["/proc/cpuinfo"] = cpuinfo.String()
	return m.view.writeTree(t)
}

func addCPU(t *tree, cpu, node int) {
	dir := fmt.Sprintf("%s/cpu%d", cpuDir, cpu)
	t.files[dir+"/topology/core_id"] = fmt.Sprintln(cpu)
	t.files[dir+"/topology/physical_package_id"] = fmt.Sprintln(node)
	t.dirs = append(t.dirs, dir+"/cache") // cAdvisor warns of each CPU without one
	t.links[fmt.Sprintf("%s/node%d/cpu%d", numaDir, node, cpu)] = fmt.Sprintf("../../cpu/cpu%d", cpu)
}

func (s Shape) addNUMANode(t *tree, node int) {
	dir := fmt.Sprintf("%s/node%d", numaDir, node)
	t.files[dir+"/meminfo"] = fmt.Sprintf("Node %d MemTotal: %d kB\n", node, s.memoryOf(node)/kibibyte)
	// As in ACPI, 10 is a node's distance from itself.
	distances := strings.Repeat("20 ", node) + "10" + strings.Repeat(" 20", s.NUMA-node-1)
	t.files[dir+"/distance"] = distances + "\n"
	for size, count := range s.HugePages {
		t.files[hugePagesFile(dir+"/hugepages", size)] = fmt.Sprintln(share(count, s.NUMA, node))
	}
}

func hugePagesFile(dir string, size Size) string {
	return fmt.Sprintf("%s/hugepages-%dkB/nr_hugepages", dir, size/kibibyte)
}

// memoryOf returns a NUMA node's part of the memory, in whole kibibytes as the kernel gives it.
func (s Shape) memoryOf(node int) Size {
	return Size(share(int(s.Memory/kibibyte), s.NUMA, node)) * kibibyte
}

// share returns part i of a total that is split into equal parts. The first ones take the remainder.
func share(total, parts, i int) int {
	if i < total%parts {
		return total/parts + 1
	}
	return total / parts
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
