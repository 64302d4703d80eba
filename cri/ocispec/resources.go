package ocispec

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/opencontainers/runtime-spec/specs-go"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/internal/cause"
	"crib/sandbox/api"
)

// NotEnforced is the prefix of the warning about limits whose cgroup controller the sandbox lacks.
const NotEnforced = "limits are not enforced"

// ownOOMScore is the least oom_score_adj that a container can get. It is below 0 only if root has set that for crib.
var ownOOMScore = sync.OnceValue(func() (score int) {
	text, _ := os.ReadFile("/proc/self/oom_score_adj") // the default of 0 is safe
	_, _ = fmt.Sscan(string(text), &score)
	return score
})

func (b *builder) setResources() error {
	wanted := b.Config.GetLinux().GetResources()
	switch score := int(wanted.GetOomScoreAdj()); {
	case score > 1000:
		return cause.Invalid.Errorf("oom_score_adj %d is above 1000", score)
	case score < min(ownOOMScore(), 0):
		b.warn("oom_score_adj %d is left out: lowering it takes the real root", score)
	case score != 0:
		b.spec.Process.OOMScoreAdj = &score
	}
	if b.Cgroup.Exists() {
		b.spec.Linux.CgroupsPath = path.Join("/", cmp.Or(b.PodConfig.GetLinux().GetCgroupParent(), "pods"), b.ID)
	}
	if b.InventedCPUs {
		if Cpuset(wanted) != nil {
			b.warn("the cpuset is recorded but not applied: the node's CPUs and NUMA nodes are pretended")
		}
		if slices.ContainsFunc(wanted.GetHugepageLimits(), func(l *cri.HugepageLimit) bool { return l.GetLimit() > 0 }) {
			b.warn("the limit on huge pages is recorded but not applied: the node's are pretended")
		}
		rest, err := WithoutInvented(wanted)
		if err != nil {
			return err
		}
		wanted = rest
	}
	resources, warning, err := Resources(wanted, b.Cgroup)
	if err != nil {
		return err
	}
	if warning != "" {
		b.warn("%s", warning)
	}
	b.spec.Linux.Resources = resources
	return nil
}

// Resources returns the limits that the sandbox's cgroup can enforce, and a warning if there are others.
func Resources(wanted *cri.LinuxContainerResources, have api.Cgroup) (*specs.LinuxResources, string, error) {
	if err := checkResources(wanted); err != nil {
		return nil, "", err
	}
	var missing []string
	// enforced reports whether a limit is given and its controller is available, and records a missing controller.
	// worthWarning is false for values that a kubelet sends for every container, such as 2 CPU shares.
	enforced := func(controller string, given, worthWarning bool) bool {
		available := slices.Contains(have.Controllers, controller)
		if given && !available && worthWarning && !slices.Contains(missing, controller) {
			missing = append(missing, controller)
		}
		return given && available
	}

	r := &specs.LinuxResources{CPU: &specs.LinuxCPU{}, Unified: map[string]string{}}
	if limit := wanted.GetMemoryLimitInBytes(); enforced("memory", limit != 0, limit > 0) {
		swap := cmp.Or(wanted.GetMemorySwapLimitInBytes(), limit) // this counts memory too, so the default is no swap
		r.Memory = &specs.LinuxMemory{Limit: &limit, Swap: &swap}
	}
	if shares := uint64(wanted.GetCpuShares()); enforced("cpu", shares != 0, shares > 2) {
		r.CPU.Shares = &shares
	}
	if quota := wanted.GetCpuQuota(); enforced("cpu", quota != 0, quota > 0) {
		r.CPU.Quota, r.CPU.Period = &quota, nonZero(uint64(wanted.GetCpuPeriod()))
	}
	if enforced("cpuset", wanted.GetCpusetCpus()+wanted.GetCpusetMems() != "", true) {
		r.CPU.Cpus, r.CPU.Mems = wanted.GetCpusetCpus(), wanted.GetCpusetMems()
	}
	for _, pages := range wanted.GetHugepageLimits() {
		if enforced("hugetlb", true, pages.GetLimit() > 0) {
			limit := specs.LinuxHugepageLimit{Pagesize: pages.GetPageSize(), Limit: pages.GetLimit()}
			r.HugepageLimits = append(r.HugepageLimits, limit)
		}
	}
	for _, file := range slices.Sorted(maps.Keys(wanted.GetUnified())) {
		controller, _, _ := strings.Cut(file, ".")
		if enforced(controller, true, file != "memory.oom.group" && file != "memory.swap.max") {
			r.Unified[file] = wanted.GetUnified()[file]
		}
	}

	var warning string
	if len(missing) > 0 {
		warning = fmt.Sprintf("%s for %s: %s", NotEnforced, strings.Join(missing, ", "),
			cmp.Or(have.WhyNone, "the sandbox's cgroup has only "+strings.Join(have.Controllers, ", ")))
	}
	if !have.Exists() {
		r = nil
	}
	return r, warning, nil
}

func checkResources(r *cri.LinuxContainerResources) error {
	memory, swap := r.GetMemoryLimitInBytes(), r.GetMemorySwapLimitInBytes()
	if swap > 0 && (swap < memory || memory <= 0) {
		return cause.Invalid.Errorf(
			"memory_swap_limit_in_bytes counts memory too, so it needs a memory_limit_in_bytes that is no larger")
	}
	if r.GetCpuShares() < 0 || r.GetCpuPeriod() < 0 {
		return cause.Invalid.Errorf("cpu_shares and cpu_period cannot be negative")
	}
	names := slices.Collect(maps.Keys(r.GetUnified()))
	for _, pages := range r.GetHugepageLimits() {
		names = append(names, pages.GetPageSize())
	}
	for _, name := range names {
		if strings.Contains(name, "/") {
			return cause.Invalid.Errorf("%q cannot be part of a cgroup file's name", name)
		}
	}
	return nil
}

func nonZero[T int64 | uint64](value T) *T {
	if value == 0 {
		return nil
	}
	return &value
}
