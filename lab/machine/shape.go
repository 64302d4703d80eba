package machine

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"crib/internal/cause"
	"crib/lab/plugins"
	"crib/sandbox/api"
)

const (
	maxCPUs = 1024
	maxNUMA = 64 // the kubelet keeps a set of NUMA nodes in 64 bits

	minMemory = 128 * mebibyte // for each NUMA node; the kubelet holds 100Mi back, as its eviction threshold
	minDisk   = mebibyte
	maxSize   = 1 << 50 // the kubelet counts in thousandths of a byte, in an int64
)

// Shape is the computer that the user asks for. What it leaves out is the real machine's.
// It travels in the sandbox's options, so it holds until "crib down", whatever happens to the role.
//
// Each JSON name is that of a flag.
type Shape struct {
	CPUs      int          `json:"cpus,omitempty"`
	NUMA      int          `json:"numa,omitempty"`
	Memory    Size         `json:"memory,omitempty"`
	Swap      *Size        `json:"swap,omitempty"`      // 0 hides the machine's
	HugePages map[Size]int `json:"hugepages,omitempty"` // how many pages of each size
	Disk      Size         `json:"disk,omitempty"`

	plugins.Config // devices and dra-devices
}

// NUMANodes is how many NUMA nodes there are to spread things over.
func (s Shape) NUMANodes() int { return cmp.Or(s.NUMA, 1) }

// InventsTopology reports whether the kubelet sees invented CPUs and NUMA nodes. They come together,
// since a NUMA node lists its CPUs, its memory and its huge pages.
func (s Shape) InventsTopology() bool {
	return s.CPUs != 0 || s.NUMA != 0 || s.Memory != 0 || len(s.HugePages) > 0
}

// Topology returns the flags that give the shape its CPUs and NUMA nodes, for a message.
func (s Shape) Topology() string {
	var flags []string
	if s.CPUs != 0 {
		flags = append(flags, fmt.Sprint("--cpus ", s.CPUs))
	}
	if s.NUMA != 0 {
		flags = append(flags, fmt.Sprint("--numa ", s.NUMA))
	}
	if s.Memory != 0 {
		flags = append(flags, fmt.Sprint("--memory ", s.Memory))
	}
	for _, size := range slices.Sorted(maps.Keys(s.HugePages)) {
		flags = append(flags, fmt.Sprintf("--hugepages %v=%d", size, s.HugePages[size]))
	}
	return cmp.Or(strings.Join(flags, " "), "this machine's CPUs and memory")
}

// Validate refuses a shape that no computer could have.
func (s Shape) Validate() error {
	if err := s.Config.Validate(); err != nil {
		return err
	}
	switch {
	case s.CPUs < 0 || s.CPUs > maxCPUs:
		return cause.Invalid.Errorf("--cpus %d: want 1 to %d", s.CPUs, maxCPUs)
	case s.NUMA < 0 || s.NUMA > maxNUMA:
		return cause.Invalid.Errorf("--numa %d: want 1 to %d", s.NUMA, maxNUMA)
	case s.Disk != 0 && s.Disk < minDisk:
		return cause.Invalid.Errorf("--disk %v: want at least %v", s.Disk, minDisk)
	case s.Disk != 0 && CheckUsage() != nil:
		return cause.Unsupported.Errorf("--disk cannot work here: %w", CheckUsage())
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
	if full.Memory < Size(full.NUMA)*minMemory {
		return cause.Invalid.Errorf("--memory %v: want at least %v for each NUMA node", full.Memory, minMemory)
	}
	return full.checkHugePages()
}

// checkHugePages looks at NUMA node 0, which gets the most pages.
func (s Shape) checkHugePages() error {
	free := s.memoryOf(0)
	for _, size := range slices.Sorted(maps.Keys(s.HugePages)) {
		count := s.HugePages[size]
		if size < 64*kibibyte || size&(size-1) != 0 {
			return cause.Invalid.Errorf("--hugepages: %v is not a size of huge page, such as 2Mi or 1Gi", size)
		}
		if count < 0 {
			return cause.Invalid.Errorf("--hugepages %v=%d: the count cannot be negative", size, count)
		}
		pages := Size(share(count, s.NUMA, 0))
		if pages > (free-1)/size {
			return cause.Invalid.Errorf("--hugepages %v=%d: huge pages would take all of a NUMA node's %v of memory, "+
				"or more; raise --memory", size, count, s.memoryOf(0))
		}
		free -= pages * size
	}
	return nil
}

// AddTo checks the shape, and puts it in the options that start a sandbox.
func (s Shape) AddTo(options *api.Options) error {
	if err := s.Validate(); err != nil {
		return err
	}
	encoded, err := json.Marshal(s)
	if err != nil {
		return err
	}
	options.Lab, options.InventedCPUs = encoded, s.InventsTopology()
	return nil
}

// ShapeOf returns what AddTo put in a sandbox's options.
func ShapeOf(options api.Options) (s Shape, err error) {
	if len(options.Lab) == 0 {
		return s, nil
	}
	if err := json.Unmarshal(options.Lab, &s); err != nil {
		return s, fmt.Errorf("read the node's shape: %w", err)
	}
	return s, nil
}

// Unmet names the parts of a shape that one set of options asks for, and a running sandbox does not have.
func Unmet(asked, running api.Options) (names []string) {
	parts := func(options api.Options) (byName map[string]json.RawMessage) {
		_ = json.Unmarshal(options.Lab, &byName) // without a shape, there are none
		return byName
	}
	have := parts(running)
	for name, value := range parts(asked) {
		if !bytes.Equal(value, have[name]) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
