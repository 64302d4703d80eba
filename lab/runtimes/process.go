package runtimes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/cri/client"
	"crib/internal/guard"
	"crib/internal/rpc"
	"crib/internal/thread"
	"crib/lab/clock"
	"crib/sandbox/api"
	"crib/sandbox/launch"
	"crib/sandbox/layout"
	"crib/sandbox/pod"
	"crib/sandbox/process/proctable"
)

// mark is in the environment of the runtime, and of its shims, which outlive it.
// Whatever is below those is a container's.
// It names the node, since the first one sees the processes of the others.
var mark = sync.OnceValue(func() string {
	node, _ := os.Readlink("/proc/self/ns/pid")
	return "CRIB_OTHER_RUNTIME=" + node
})

// maxLog is the size past which a start sets the runtime's log aside.
const maxLog = 8 << 20

func openLog(path string) (*os.File, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > maxLog {
		_ = os.Rename(path, path+".1") // at worst the log goes on growing
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}

// inNodeNetwork calls f on a thread that ends with it.
func inNodeNetwork(f func() error) error {
	return thread.Disposable(func() error {
		if err := pod.Join(layout.NodeNetwork, unix.CLONE_NEWNET); err != nil {
			return err
		}
		return f()
	})
}

// run runs the runtime in the node network. It keeps a thread for that, since the thread's end sets off Pdeathsig.
func run(cmd *exec.Cmd, c clock.Clock) (ended <-chan error) {
	cmd.Env, cmd.SysProcAttr = append(cmd.Env, mark()), &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return guard.Start(func() error {
		return inNodeNetwork(func() error {
			if err := c.StartCommand(cmd, 0); err != nil {
				return err
			}
			return cmp.Or(cmd.Wait(), errors.New("exit status 0"))
		})
	})
}

// processes returns those of the runtime, and those of its containers.
func processes() (own, ofContainers []int) {
	pids, _ := proctable.PIDs() // /proc is always there
	for _, pid := range pids {
		environ, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid)) // it may have ended
		if slices.Contains(strings.Split(string(environ), "\x00"), mark()) {
			own = append(own, pid)
		}
	}
	isBelow := proctable.Under(own...)
	return own, slices.DeleteFunc(pids, func(pid int) bool { return slices.Contains(own, pid) || !isBelow(pid) })
}

// Measure adds up the usage of the runtime's containers.
func Measure() api.Usage {
	_, pids := processes()
	return proctable.Measure(pids)
}

// Freeze stops the runtime and its containers where they are, for a power cut.
func Freeze() (kill func()) {
	var all []int
	isFound := func(pid int) bool { return slices.Contains(all, pid) }
	for before := -1; len(all) != before; proctable.StopAll(isFound) { // one may have started another meanwhile
		before, all = len(all), slices.Concat(processes())
	}
	return func() { proctable.KillAll(isFound) }
}

// putOnClock is for a new pod's shim, which notes when each container exits.
func (r *Runtime) putOnClock() error {
	if !r.clock.MayJump() {
		return nil
	}
	own, _ := processes()
	for _, pid := range own {
		if proctable.Parent(pid) != 1 {
			continue // a shim is an orphan, and all else of the runtime's is on the clock, or lasts a moment
		}
		if err := r.clock.Adopt(pid, 0); err != nil && proctable.Parent(pid) == 1 { // else it has ended meanwhile
			return err
		}
	}
	return nil
}

// stopContainers is the one call that the node makes to the server, which has the trace to keep.
const stopContainers rpc.Call[stopRequest, int] = "StopContainers"

type stopRequest struct {
	Grace   time.Duration
	IsFinal bool
}

func callSocket(l layout.Layout) string { return filepath.Join(l.Run, "rt.sock") }

// StopContainers gives each container its stop signal, and returns how many have outlasted the grace period.
// If the runtime is down, so that none can get one, a power cut or the sandbox's end must follow.
func StopContainers(ctx context.Context, l layout.Layout, grace time.Duration, isFinal bool) (int, error) {
	server := rpc.NewClient(callSocket(l))
	defer server.Close()
	killed, err := stopContainers.Do(ctx, server, stopRequest{grace, isFinal})
	if errors.Is(err, rpc.ErrDown) {
		_, pids := processes()
		return len(pids), nil
	}
	return killed, err
}

func (r *Runtime) serveCalls(l layout.Layout) error {
	listener, err := launch.Listen(callSocket(l))
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	stopContainers.Handle(mux, r.stopContainers)
	guard.Go(func() { slog.Error("cannot accept the node's calls", "error", http.Serve(listener, mux)) })
	return nil
}

func (r *Runtime) stopContainers(ctx context.Context, request stopRequest) (int, error) {
	r.closing.CompareAndSwap(false, request.IsFinal)
	defer r.catchUpOrWarn(ctx, "")
	running := &runtimeapi.ContainerFilter{
		State: &runtimeapi.ContainerStateValue{State: runtimeapi.ContainerState_CONTAINER_RUNNING},
	}
	list, err := r.cri.ListContainers(ctx, &runtimeapi.ListContainersRequest{Filter: running})
	if err != nil {
		return 0, client.Plain(err)
	}
	var killed atomic.Int64
	var stops errgroup.Group
	seconds := math.Ceil(request.Grace.Seconds())
	for _, c := range list.GetContainers() {
		stops.Go(guard.ErrFunc(func() error {
			began := time.Now()
			_, err := r.cri.StopContainer(ctx, &runtimeapi.StopContainerRequest{ContainerId: c.GetId(), Timeout: int64(seconds)})
			if time.Since(began).Seconds() >= seconds {
				killed.Add(1)
			}
			return client.Plain(err)
		}))
	}
	err = stops.Wait()
	return int(killed.Load()), err
}
