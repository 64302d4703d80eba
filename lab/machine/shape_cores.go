package machine

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"k8s.io/utils/cpuset"

	"crib/lab/spec"
)

func dirOfCPU(cpu int) string { return fmt.Sprintf("%s/cpu%d", cpuDir, cpu) }

// addCores describes each CPU. cAdvisor takes those with the same core_id for the threads of one core.
func addCores(t *tree, s spec.Shape) {
	cpuinfo, features := make([]string, s.CPUs), cpuFeatures()
	for id, core := range s.Cores() {
		for _, cpu := range core.CPUs {
			dir := dirOfCPU(cpu)
			t.files[dir+"/topology/core_id"] = fmt.Sprintln(id)
			t.files[dir+"/topology/physical_package_id"] = fmt.Sprintln(core.NUMA)
			t.files[dir+"/topology/thread_siblings_list"] = fmt.Sprintln(cpuset.New(core.CPUs...))
			t.dirs = append(t.dirs, dir+"/cache") // cAdvisor warns of each CPU without one
			t.links[fmt.Sprintf("%s/node%d/cpu%d", numaDir, core.NUMA, cpu)] = fmt.Sprintf("../../cpu/cpu%d", cpu)
			cpuinfo[cpu] = fmt.Sprintf("processor\t: %d\nvendor_id\t: crib\ncpu MHz\t\t: 2000.000\n"+
				"physical id\t: %d\ncore id\t\t: %d\n%s\n", cpu, core.NUMA, id, features)
		}
	}
	t.files["/proc/cpuinfo"] = strings.Join(cpuinfo, "")
}

// cpuFeatures returns the real CPUs' line in /proc/cpuinfo, from which a pod learns what instructions it may use.
func cpuFeatures() string {
	text, _ := os.ReadFile("/proc/cpuinfo")
	return regexp.MustCompile(`(?m)^(flags|Features)\s.*\n`).FindString(string(text))
}

// addCaches gives each CPU its L3 cache. cAdvisor needs all of these files but the list.
// It takes a cache for an uncore one if shared_cpu_map has fewer CPUs than the NUMA node.
func addCaches(t *tree, s spec.Shape) {
	sharers := map[int][]int{}
	for _, core := range s.Cores() {
		sharers[core.Cache] = append(sharers[core.Cache], core.CPUs...)
	}
	for id, cpus := range sharers {
		files := map[string]string{
			"id": fmt.Sprint(id), "level": "3", "type": "Unified", "size": "32768K",
			"shared_cpu_map": cpuMask(cpus, s.CPUs), "shared_cpu_list": cpuset.New(cpus...).String(),
		}
		for _, cpu := range cpus {
			for name, text := range files {
				t.files[dirOfCPU(cpu)+"/cache/index3/"+name] = text + "\n"
			}
		}
	}
}

// cpuMask writes some of a computer's CPUs in the mask format of cpuset(7).
func cpuMask(cpus []int, total int) string {
	const bits = 32
	words := make([]uint32, (total+bits-1)/bits)
	for _, cpu := range cpus {
		words[cpu/bits] |= 1 << (cpu % bits)
	}
	var texts []string
	for _, word := range slices.Backward(words) {
		texts = append(texts, fmt.Sprintf("%08x", word))
	}
	return strings.Join(texts, ",")
}
