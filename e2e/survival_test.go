//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"sync"
	"testing"

	"golang.org/x/sys/unix"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// Whatever one container does, only the calls that concern it may fail.

// probe runs count execs at once, as a kubelet's probes do, and returns the errors of those that failed.
func (s *sandbox) probe(id string, count int) (failures string) {
	ctx, cancel := context.WithTimeout(s.ctx, testTimeout)
	defer cancel()
	var probes sync.WaitGroup
	var text output
	for range count {
		probes.Go(func() {
			if _, err := s.ExecSync(ctx, &cri.ExecSyncRequest{ContainerId: id, Cmd: []string{"true"}, Timeout: 1}); err != nil {
				fmt.Fprintln(&text, err)
			}
		})
	}
	probes.Wait()
	check(s.t, ctx.Err())
	return text.String()
}

func TestContainerThatStopsEverything(t *testing.T) {
	s := up(t)
	bystander, pod := s.start(containerConfig(idle)), s.runPod(podConfig())
	sharingPIDs := func(script string) *cri.ContainerConfig {
		config := containerConfig(script)
		config.Linux.SecurityContext.NamespaceOptions.Pid = cri.NamespaceMode_POD
		return config
	}
	stopper := s.startIn(pod, sharingPIDs(
		`echo ready; i=0; while [ $i -lt 20000000 ]; do kill -STOP -1; i=$((i+1)); done 2>/dev/null`))
	s.awaitLog(stopper, "ready")

	var starts sync.WaitGroup
	for range 4 {
		id := must(s.tryCreate(pod, sharingPIDs(idle)))(t)
		starts.Go(func() { _ = s.tryStart(id) }) // it may fail, or last until the pod is stopped
	}
	s.probe(stopper, 40)
	// So much output makes the node collect garbage, for which every goroutine must stop.
	equal(t, "output in another pod", len(s.sh(bystander, "head -c 8000000 /dev/zero")), 8000000)

	ctx, cancel := context.WithTimeout(s.ctx, testTimeout)
	defer cancel()
	must(s.StopPodSandbox(ctx, &cri.StopPodSandboxRequest{PodSandboxId: pod}))(t)
	starts.Wait()

	// A program that is stopped once it runs stays so.
	paused := s.start(containerConfig(idle))
	s.sh(paused, "true")
	pid := s.crictl("inspect", "-o", "go-template", "--template", "{{.info.pid}}", paused).ok()
	s.crib("shell", "--", "sh", "-c", "kill -STOP "+pid).ok()
	eventually(t, "the stop", func() bool { return s.sh(paused, "cut -d' ' -f3 /proc/1/stat") == "T" })
}

func TestContainerThatFillsTheProcessLimit(t *testing.T) {
	if *asRoot {
		t.Skip("the user lacks a process limit: root has none")
	}
	s := up(t)
	bystander, pod := s.start(containerConfig(idle)), s.runPod(podConfig())
	// The kernel counts the processes of each user namespace apart, so other tests do not eat into this limit.
	pids, threads := s.status().PIDs, 0
	for _, pid := range []int{pids.Node, pids.Server} {
		threads += len(must(os.ReadDir(fmt.Sprintf("/proc/%d/task", pid)))(t))
	}
	limit := unix.Rlimit{Cur: uint64(threads + 100), Max: uint64(threads + 100)}
	for _, pid := range []int{pids.Node, pids.Server} {
		check(t, unix.Prlimit(pid, unix.RLIMIT_NPROC, &limit, nil))
	}
	filler := s.startIn(pod, containerConfig("GOMAXPROCS=1 exec workload fill 300"))
	s.awaitLog(filler, "full")

	for range 10 {
		contains(t, s.probe(bystander, 30), "the limit on processes")
		s.removePod(s.runPod(podConfig())) // a pod takes no process
	}
	s.stop(filler, 0)
	equal(t, "an exec afterwards", s.sh(bystander, "echo fine"), "fine")
	equal(t, "node and server", s.status().PIDs, pids)
}
