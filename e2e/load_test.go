//go:build e2e

package e2e

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

var (
	loadPods   = flag.Int("pods", 40, "how many pods TestLoad runs at once")
	loadCycles = flag.Int("cycles", 80, "how many pods TestLoad creates and removes")
)

const loadClients = 8

func (s *sandbox) tryPod() (string, error) {
	pod, err := s.RunPodSandbox(s.ctx, &cri.RunPodSandboxRequest{Config: podConfig()})
	if err != nil {
		return "", err
	}
	id, err := s.tryCreate(pod.GetPodSandboxId(), containerConfig("echo up; "+idle))
	if err != nil {
		return "", err
	}
	return pod.GetPodSandboxId(), s.tryStart(id)
}

// anonymousKiB is the memory of the node and the server that is not their binary.
func (s *sandbox) anonymousKiB() (total int) {
	pids := s.status().PIDs
	for _, pid := range []int{pids.Node, pids.Server} {
		status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))(s.t)
		total += must(strconv.Atoi(string(regexp.MustCompile(`RssAnon:\s+(\d+)`).FindSubmatch(status)[1])))(s.t)
	}
	return total
}

// TestLoad prints times and sizes, and leaves judging them to the reader. "scripts/test load" runs it in full.
func TestLoad(t *testing.T) {
	s := exclusiveSandbox(t)
	s.up()
	s.pull(busybox)
	s.removePod(must(s.tryPod())(t))
	before := s.footprint()

	var pods []string
	for fifth, size := 1, *loadPods/5; fifth <= 5; fifth++ {
		var took []time.Duration
		memory := s.anonymousKiB()
		for range size {
			began := time.Now()
			pods = append(pods, must(s.tryPod())(t))
			took = append(took, time.Since(began))
		}
		slices.Sort(took)
		t.Logf("load: up to %3d pods: median start %v, %d KiB for each", len(pods), took[size/2].Round(100*time.Microsecond), (s.anonymousKiB()-memory)/size)
	}
	equal(t, "running", len(must(s.ListContainerStats(s.ctx, &cri.ListContainerStatsRequest{}))(t).GetStats()), len(pods))

	var clients errgroup.Group
	clients.SetLimit(loadClients)
	remove := func(pod string) error {
		return errorOf(s.RemovePodSandbox(s.ctx, &cri.RemovePodSandboxRequest{PodSandboxId: pod}))
	}
	for _, pod := range pods {
		clients.Go(func() error { return remove(pod) })
	}
	check(t, clients.Wait())

	began := time.Now()
	for range *loadCycles {
		clients.Go(func() error {
			pod, err := s.tryPod()
			if err != nil {
				return err
			}
			return remove(pod)
		})
	}
	check(t, clients.Wait())
	t.Logf("load: %d cycles from %d clients in %v", *loadCycles, loadClients, time.Since(began).Round(time.Millisecond))

	s.assertNoPods()
	before.heap += 8 << 20 // the trace's ring, which is bounded
	s.awaitFootprint(before)
}
