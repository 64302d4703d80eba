package container

import (
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"

	"crib/internal/cause"
	"crib/internal/guard"
	"crib/sandbox/api"
	"crib/sandbox/process/cgroup"
	"crib/sandbox/process/proctable"
)

// group is all the processes of a container: those in its cgroup or, where it
// has none, those in its mount namespace.
type group struct {
	cgroup cgroup.Group  // empty if there is none
	execs  atomic.Uint64 // numbers the cgroups of the execs
	// namespace holds the mount namespace open, so that the kernel cannot reuse namespaceID, its inode number.
	namespace   *os.File
	namespaceID uint64

	mu sync.Mutex
	// execCPU is the CPU time of the execs that have ended. The node reaped them,
	// so /proc adds their time to no process of the container.
	execCPU cpuTime
	lastCPU cpuTime // what measure last reported
}

type cpuTime struct{ user, system time.Duration }

func (g *group) createCgroup(linux *specs.Linux) (err error) {
	if linux.CgroupsPath == "" {
		return nil
	}
	g.cgroup, err = cgroup.Create(linux.CgroupsPath)
	if err != nil {
		return fmt.Errorf("create the cgroup: %w", err)
	}
	return g.limit(linux.Resources)
}

func (g *group) limit(resources *specs.LinuxResources) error {
	if err := g.cgroup.Limit(resources); err != nil {
		return cause.Invalid.Errorf("apply the limits: %w", err)
	}
	return nil
}

func (g *group) setMountNamespace(namespace *os.File) {
	var stat syscall.Stat_t
	_ = syscall.Fstat(int(namespace.Fd()), &stat) // cannot fail on an open file
	g.namespace, g.namespaceID = namespace, stat.Ino
}

func (g *group) killAll() {
	if g.cgroup != "" {
		g.cgroup.Kill()
	} else {
		proctable.KillAll(proctable.InMountNamespace(g.namespaceID))
	}
}

func (g *group) oomKilled() bool { return g.cgroup != "" && g.cgroup.OOMKilled() }

func (g *group) release() {
	// Closing the last reference makes the kernel unmount everything in the namespace, which is slow.
	guard.Go(func() { g.namespace.Close() })
	if g.cgroup == "" {
		return
	}
	g.cgroup.Kill() // an exec may have been starting just as the container exited
	if err := g.cgroup.Remove(); err != nil {
		slog.Warn("a cgroup is left behind", "error", err)
	}
}

// execGroup is the processes of one exec: those in a cgroup of its own or, where there is none, in its session.
type execGroup struct{ cgroup cgroup.Group }

func (g *group) newExec() (e execGroup, err error) {
	if g.cgroup != "" {
		e.cgroup, err = g.cgroup.Child("exec-" + strconv.FormatUint(g.execs.Add(1), 10))
	}
	return e, err
}

func (e execGroup) killAll(p *process) {
	if e.cgroup != "" {
		e.cgroup.Kill()
	} else {
		proctable.KillAll(proctable.InSession(p.PID))
	}
	p.Signal(syscall.SIGKILL)
}

// release removes the exec's cgroup. That fails while a background child is in it,
// and the cgroup is then removed along with the container's.
func (e execGroup) release() {
	if e.cgroup != "" {
		_ = e.cgroup.Remove()
	}
}

// addExecCPU waits for an exec to exit, and adds its CPU time to the container's.
func (g *group) addExecCPU(p *process) {
	user, system := p.CPU()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.execCPU.user += user
	g.execCPU.system += system
}

// measure returns the group's usage. It calls byNamespace, which scans all of /proc, only if there is no cgroup.
func (g *group) measure(byNamespace func() (map[uint64][]int, error)) (api.Usage, error) {
	if g.cgroup != "" {
		sample := proctable.Measure(g.cgroup.PIDs())
		g.cgroup.Measure(&sample)
		return sample, nil
	}
	pids, err := byNamespace()
	sample := proctable.Measure(pids[g.namespaceID])
	g.mu.Lock()
	defer g.mu.Unlock()
	// CPU time must never fall, but the sum from /proc can: when another container's
	// PID 1 reaps an orphan of this one, the orphan's time goes to that container.
	g.lastCPU.user = max(g.lastCPU.user, sample.UserCPU+g.execCPU.user)
	g.lastCPU.system = max(g.lastCPU.system, sample.SystemCPU+g.execCPU.system)
	sample.UserCPU, sample.SystemCPU = g.lastCPU.user, g.lastCPU.system
	return sample, err
}

// Measure returns the usage of those containers that are running, by id.
func Measure(containers []*Container) (map[string]api.Usage, error) {
	byNamespace := sync.OnceValues(proctable.ByMountNamespace)
	samples := map[string]api.Usage{}
	for _, c := range containers {
		main, err := c.running()
		if err != nil {
			continue
		}
		sample, err := main.measure(byNamespace)
		if err != nil {
			return nil, err
		}
		if !main.Exited() { // a sample taken during the exit may be incomplete
			samples[c.ID] = sample
		}
	}
	return samples, nil
}

// Limit changes the limits of a running container that has a cgroup.
func (c *Container) Limit(resources *specs.LinuxResources) error {
	main, err := c.running()
	if err != nil {
		return err
	}
	return main.limit(resources)
}
