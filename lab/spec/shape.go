package spec

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"crib/internal/cause"
)

const (
	maxCPUs    = 1024
	maxThreads = 8  // as on POWER
	maxNUMA    = 64 // the kubelet keeps a set of NUMA nodes in 64 bits

	minMemory = 128 * mebibyte // for each NUMA node; the kubelet holds 100Mi back, as its eviction threshold
	minDisk   = mebibyte
	MaxSize   = 1 << 50 // the kubelet counts in thousandths of a byte, in an int64
)

// NUMANodes is how many NUMA nodes there are to spread things over.
func (s Shape) NUMANodes() int { return cmp.Or(s.NUMA, 1) }

// InventsTopology reports whether the kubelet sees invented CPUs and NUMA nodes. They come together,
// since a NUMA node lists its CPUs, its memory and its huge pages.
func (s Shape) InventsTopology() bool {
	return s.CPUs != 0 || s.NUMA != 0 || s.Threads != 0 || s.L3Caches != 0 || s.Memory != 0 || len(s.HugePages) > 0
}

// Topology returns the flags that give the shape its CPUs and NUMA nodes, for a message.
func (s Shape) Topology() string {
	var flags []string
	topology := Spec{Node: Shape{
		CPUs: s.CPUs, NUMA: s.NUMA, Threads: s.Threads, Siblings: s.Siblings, L3Caches: s.L3Caches,
		Memory: s.Memory, HugePages: s.HugePages,
	}}
	for _, d := range Compare(&topology, new(Spec), Node) {
		flags = append(flags, d.Typed(d.A))
	}
	return cmp.Or(strings.Join(flags, " "), "this machine's CPUs and memory")
}

// Validate refuses a shape that no computer could have.
func (s Shape) Validate() error {
	if err := s.checkDevices(); err != nil {
		return err
	}
	switch {
	case s.CPUs < 0 || s.CPUs > maxCPUs:
		return cause.Invalid.Errorf("--cpus %d: want 1 to %d", s.CPUs, maxCPUs)
	case s.NUMA < 0 || s.NUMA > maxNUMA:
		return cause.Invalid.Errorf("--numa %d: want 1 to %d", s.NUMA, maxNUMA)
	case s.Threads < 0 || s.Threads > maxThreads:
		return cause.Invalid.Errorf("--threads %d: want 1 to %d", s.Threads, maxThreads)
	case s.Siblings != "" && s.Threads < 2:
		return cause.Invalid.Errorf("--siblings %s: a core has only one thread; raise --threads", s.Siblings)
	case s.Disk != 0 && s.Disk < minDisk:
		return cause.Invalid.Errorf("--disk %v: want at least %v", s.Disk, minDisk)
	case s.ImageDisk != 0 && s.ImageDisk < minDisk:
		return cause.Invalid.Errorf("--image-disk %v: want at least %v", s.ImageDisk, minDisk)
	case !s.InventsTopology():
		return nil
	}
	full, err := s.Complete()
	if err != nil {
		return err
	}
	if full.NUMA > full.CPUs {
		return cause.Invalid.Errorf("--numa %d: more NUMA nodes than the %d CPUs; raise --cpus", full.NUMA, full.CPUs)
	}
	if err := full.checkCores(); err != nil {
		return err
	}
	if full.Memory < Size(full.NUMA)*minMemory {
		return cause.Invalid.Errorf("--memory %v: want at least %v for each NUMA node", full.Memory, minMemory)
	}
	return full.checkHugePages()
}

// checkHugePages looks at NUMA node 0, which gets the most pages.
func (s Shape) checkHugePages() error {
	free := s.MemoryOf(0)
	for _, size := range slices.Sorted(maps.Keys(s.HugePages)) {
		count := s.HugePages[size]
		if size < 64*Kibibyte || size&(size-1) != 0 {
			return cause.Invalid.Errorf("--hugepages: %v is not a size of huge page, such as 2Mi or 1Gi", size)
		}
		if count < 0 {
			return cause.Invalid.Errorf("--hugepages %v=%d: the count cannot be negative", size, count)
		}
		pages := Size(Share(count, s.NUMA, 0))
		if pages > (free-1)/size {
			return cause.Invalid.Errorf("--hugepages %v=%d: huge pages would take all of a NUMA node's %v of memory, "+
				"or more; raise --memory", size, count, s.MemoryOf(0))
		}
		free -= pages * size
	}
	return nil
}

// MemoryOf returns a NUMA node's part of the memory, in whole kibibytes as the kernel gives it.
func (s Shape) MemoryOf(node int) Size {
	return Size(Share(int(s.Memory/Kibibyte), s.NUMA, node)) * Kibibyte
}

// Share returns part i of a total that is split into equal parts. The first ones take the remainder.
func Share(total, parts, i int) int {
	if i < total%parts {
		return total/parts + 1
	}
	return total / parts
}
