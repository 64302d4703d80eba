package runner

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"crib/cri/intake"
	"crib/internal/lazy"
	"crib/internal/rpc"
	"crib/lab/clock"
	"crib/lab/machine"
	"crib/lab/nodes"
	"crib/lab/roles"
	"crib/lab/runtimes"
	"crib/lab/scenario"
	"crib/sandbox/api"
	"crib/sandbox/launch"
	"crib/sandbox/layout"
	"crib/sandbox/process/proctable"
)

// NodeName is that of every scenario's first node, so that a file can refer to it.
const NodeName = nodes.First

// markerFile is in the data folder of a run's sandbox, and the worker holds a lock on it.
// Unlocked, it shows that the worker was killed, or that the computer went down.
const markerFile = "scenario.lock"

// startSandbox starts a new sandbox with the scenario's shape, and follows its trace.
func (r *run) startSandbox(ctx context.Context) (err error) {
	config, users := r.Config, r.Config.Layout
	config.Options.SharedImages, config.Options.Hostname = users.Images(), NodeName
	if err := machine.CheckHost(r.scenario.Node); err != nil {
		return err
	}
	if err := r.checkRuntime(); err != nil {
		return err
	}
	if err := r.scenario.Node.AddTo(&config.Options); err != nil {
		return err
	}
	prefix := "test-"
	if r.isStage {
		prefix = "lesson-"
	}
	config.Layout, err = layout.Find(prefix + strings.ToLower(rand.Text()[:8]))
	if err != nil {
		return err
	}
	if users.Link != "" { // the user has moved the data, perhaps because the usual place cannot hold any
		config.Layout, err = launch.Move(ctx, config, filepath.Dir(filepath.Dir(users.Data)))
		if err != nil {
			return err
		}
	}
	if err := config.Layout.Create(); err != nil {
		return err
	}
	r.layout = config.Layout
	if err := r.mark(); err != nil {
		return err
	}
	pid1, err := launch.Start(ctx, config, !r.Keep)
	if err != nil {
		return err
	}
	r.meter = &busyMeter{proc: fmt.Sprintf("/proc/%d/root/proc", pid1.Process.Pid), clock: clock.Of(r.layout)}
	r.node, r.kube = rpc.NewClient(r.layout.NodeSocket()), rpc.NewClient(roles.Kube.Socket(r.layout))
	if err := r.checkNeeds(ctx); err != nil {
		return err
	}
	pollsUpTo := maxForPolls
	if r.isStage {
		pollsUpTo = 0
	} else if slices.ContainsFunc(r.scenario.Steps, func(step scenario.Step) bool { return step.Condition.Trace }) {
		pollsUpTo = math.MaxInt
	}
	r.timeline, err = followTrace(ctx, r.node, pollsUpTo)
	return err
}

// ofSessions matches a filter that looks for the events of a streaming session.
var ofSessions = lazy.Regexp(`"(session|frame|exec-started|exec-exited|attached|detached|dialled)"|\.(frame|upgrade)\b`)

// checkRuntime refuses a condition on events that another runtime does not show, since their absence would pass for
// a fact.
func (r *run) checkRuntime() error {
	for _, step := range r.scenario.Steps {
		if c := step.Condition; c.Trace && ofSessions().MatchString(c.Filter.String()) {
			return runtimes.Of(r.Config.Options).Refuse(fmt.Sprint("the trace of a streaming session, at line ", step.Line, ","))
		}
	}
	return nil
}

func (r *run) checkNeeds(ctx context.Context) error {
	if !slices.Contains(r.scenario.Needs, scenario.Cgroup) {
		return nil
	}
	info, err := api.Info.Do(ctx, r.node, rpc.None{})
	if err != nil {
		return err
	}
	for _, controller := range []string{"cpu", "memory", "pids"} {
		if !slices.Contains(info.Cgroup.Controllers, controller) {
			why := cmp.Or(info.Cgroup.WhyNone, "yours lacks the "+controller+` controller; "crib doctor" has the fix`)
			return fmt.Errorf("the scenario needs a cgroup: %s", why)
		}
	}
	return nil
}

func (r *run) loadImages(ctx context.Context) error {
	if r.APIOnly {
		return nil
	}
	for _, path := range r.scenario.Images {
		source, err := os.Open(path)
		if err != nil {
			return err
		}
		_, err = intake.Load(ctx, r.layout.ImageSocket(), source)
		source.Close()
		if err != nil {
			return fmt.Errorf("load %s: %w", path, err)
		}
	}
	return nil
}

// mark locks the marker before it has its name, so that Sweep never finds it unlocked.
func (r *run) mark() (err error) {
	r.marker, err = os.CreateTemp(r.layout.Data, markerFile)
	if err != nil {
		return err
	}
	if err := unix.Flock(int(r.marker.Fd()), unix.LOCK_EX); err != nil {
		return fmt.Errorf("lock %s: %w", r.marker.Name(), err)
	}
	return os.Rename(r.marker.Name(), filepath.Join(r.layout.Data, markerFile))
}

// finish ends all that the run has started, except for a sandbox that is to be kept.
func (r *run) finish(ctx context.Context, keep bool) error {
	if r.layout.Name == "" {
		return nil
	}
	if r.hasCommands.Load() { // to look for them is to read all of /proc, which in a search is large
		r.killCommands(ctx)
	}
	if keep {
		return os.Remove(filepath.Join(r.layout.Data, markerFile))
	}
	defer r.marker.Close()
	if err := launch.Erase(ctx, r.layout); err != nil {
		return fmt.Errorf("delete sandbox %q: %w", r.layout.Name, err)
	}
	return nil
}

// killCommands kills every process below this one that is not in the sandbox.
func (r *run) killCommands(ctx context.Context) {
	node, err := rpc.ListenerPID(ctx, r.layout.NodeSocket())
	if err != nil {
		node = -1 // a step has stopped it
	}
	ours, inSandbox := proctable.Under(os.Getpid()), proctable.Under(node)
	proctable.KillAll(func(pid int) bool { return pid != node && ours(pid) && !inSandbox(pid) })
}

// Sweep deletes the sandboxes whose workers have died. It only warns of a failure, since no run needs them gone.
func Sweep(ctx context.Context) {
	all, err := layout.All()
	if err != nil {
		slog.Warn("cannot look for what earlier scenarios have left", "error", err)
	}
	for _, l := range all {
		marker, err := os.OpenFile(filepath.Join(l.Data, markerFile), os.O_RDWR, 0)
		if err != nil {
			continue // the user's own, or one that was kept
		}
		if isAbandoned(marker) {
			err = launch.Erase(ctx, l)
		}
		marker.Close()
		if err != nil {
			slog.Warn("cannot delete the sandbox of an earlier scenario", "name", l.Name, "error", err)
		}
	}
}

// isAbandoned takes the marker's lock if it can. A worker that has finished meanwhile has removed the marker.
func isAbandoned(marker *os.File) bool {
	if unix.Flock(int(marker.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil {
		return false
	}
	_, err := os.Stat(marker.Name())
	return err == nil
}
