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
	"crib/sandbox/api"
	"crib/sandbox/process/cgroup"
	"crib/sandbox/process/proctable"
)

// group is all the processes of a container: those in its cgroup or, where it
// has none, those in its mount namespace.
type group struct {
	cgroup cgroup.Group // empty if there is none
	execs  atomic.Uint64
	// namespace holds the mount namespace open, so that namespaceID names no other.
	namespace   *os.File
	namespaceID uint64

	mu sync.Mutex
	// ofExecs is the time of the execs that have ended. The node waited for them, so /proc has lost it.
	ofExecs, last struct{ user, system time.Duration }
}

func (g *group) createCgroup(linux *specs.Linux) (err error) {
	if linux.CgroupsPath == "" {
		return nil
	}
	if g.cgroup, err = cgroup.Create(linux.CgroupsPath); err != nil {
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

func (g *group) track(namespace *os.File) {
	var stat syscall.Stat_t
	_ = syscall.Fstat(int(namespace.Fd()), &stat) // it is open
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
	go g.namespace.Close() // the last reference: the kernel takes a while to unmount everything
	if g.cgroup == "" {
		return
	}
	g.cgroup.Kill() // an exec that was just starting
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

// release leaves the cgroup of a background child for the container's end.
func (e execGroup) release() {
	if e.cgroup != "" {
		_ = e.cgroup.Remove()
	}
}

func (g *group) countExec(p *process) {
	user, system := p.CPU()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.ofExecs.user += user
	g.ofExecs.system += system
}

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
	// An orphan that another container's PID 1 waits for takes its time along. A counter must not fall.
	g.last.user = max(g.last.user, sample.UserCPU+g.ofExecs.user)
	g.last.system = max(g.last.system, sample.SystemCPU+g.ofExecs.system)
	sample.UserCPU, sample.SystemCPU = g.last.user, g.last.system
	return sample, err
}

// Measure returns the usage of those containers that are running, by id.
func Measure(containers []*Container) (map[string]api.Usage, error) {
	byNamespace := sync.OnceValues(proctable.ByMountNamespace)
	samples := map[string]api.Usage{}
	for _, c := range containers {
		if main, notRunning := c.running(); notRunning == nil {
			sample, err := main.measure(byNamespace)
			if err != nil {
				return nil, err
			}
			if !main.Exited() { // else it may be half of one
				samples[c.ID] = sample
			}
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
