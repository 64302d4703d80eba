package cgroup

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/opencontainers/runtime-spec/specs-go"
)

type setting struct{ file, value string }

// Limit applies all of the resources or, if the kernel refuses one, none.
func (g Group) Limit(resources *specs.LinuxResources) error {
	var undo []setting
	for _, s := range settings(resources) {
		old := g.read(s.file)
		err := g.write(s.file, s.value)
		if errors.Is(err, fs.ErrNotExist) && s.file == "memory.swap.max" {
			continue // a kernel without swap
		}
		if err != nil {
			for _, s := range slices.Backward(undo) {
				_ = g.write(s.file, s.value+"\n") // without the newline, an empty value would not reach the kernel
			}
			return err
		}
		undo = append(undo, setting{s.file, old})
	}
	return nil
}

// settings translates the OCI spec's resources, which are in the terms of cgroup v1, to the files of cgroup v2.
func settings(r *specs.LinuxResources) (list []setting) {
	if r == nil {
		return nil
	}
	add := func(file, value string) { list = append(list, setting{file, value}) }
	if memory := r.Memory; memory != nil && memory.Limit != nil {
		add("memory.max", limit(*memory.Limit))
		if memory.Swap != nil { // v1 limits memory and swap together, and v2 swap alone
			add("memory.swap.max", limit(*memory.Swap-max(*memory.Limit, 0)))
		}
	}
	if cpu := r.CPU; cpu != nil {
		if cpu.Shares != nil {
			add("cpu.weight", strconv.Itoa(weight(*cpu.Shares)))
		}
		if cpu.Quota != nil {
			add("cpu.max", fmt.Sprint(limit(*cpu.Quota), " ", *cmp.Or(cpu.Period, new(uint64(100_000)))))
		}
		if cpu.Cpus != "" {
			add("cpuset.cpus", cpu.Cpus)
		}
		if cpu.Mems != "" {
			add("cpuset.mems", cpu.Mems)
		}
	}
	for _, pages := range r.HugepageLimits {
		add("hugetlb."+pages.Pagesize+".max", strconv.FormatUint(pages.Limit, 10))
	}
	for _, file := range slices.Sorted(maps.Keys(r.Unified)) {
		add(file, r.Unified[file])
	}
	return list
}

func limit(value int64) string {
	if value < 0 {
		return "max"
	}
	return strconv.FormatInt(value, 10)
}

// weight maps v1's CPU shares to v2's weight along the curve that runc and crun use.
// It takes v1's minimum, default and maximum (2, 1024, 262144) to v2's (1, 100, 10000).
func weight(shares uint64) int {
	l := math.Log2(float64(min(max(shares, 2), 1<<18)))
	return int(math.Ceil(math.Pow(10, (l-1)*(l+126)/612)))
}
