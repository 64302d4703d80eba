package main

import (
	"bytes"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

func (t *turn) launch() {
	t.record("launch", timed(t.up))
	if t.wants("memory-idle", "cpu-idle") {
		time.Sleep(time.Second)
		t.record("memory-idle", runtimeMemory())
	}
	if t.wants("cpu-idle") {
		t.record("cpu-idle", runtimeCPU(2*time.Second))
	}
}

// floorLaunch times three starts of the binary. A launch needs that many: the command, the node and the server.
func (t *turn) floorLaunch() {
	t.repeat("launch", 5, func() float64 {
		return timed(func() {
			for range 3 {
				output(exec.Command(crib, "version"))
			}
		})
	})
}

func (t *turn) pods() {
	t.warmUp(sleep...)
	var pods []pod
	for range 10 {
		t.record("pod-start", timed(func() { pods = append(pods, t.startPod(sleep...)) }))
	}
	if !t.wants("pod-remove") {
		return
	}
	for _, p := range pods {
		t.record("pod-remove", timed(func() {
			must(t.StopPodSandbox(t.ctx, &cri.StopPodSandboxRequest{PodSandboxId: p.id}))
			must(t.RemovePodSandbox(t.ctx, &cri.RemovePodSandboxRequest{PodSandboxId: p.id}))
		}))
	}
}

func (t *turn) execSync() {
	p := t.warmUp(sleep...)
	t.repeat("execsync", 30, func() float64 { return timed(func() { t.run(p, "true") }) })
}

// floorExec times a plain child process, in no container.
func (t *turn) floorExec() {
	t.repeat("execsync", 30, func() float64 { return timed(func() { output(exec.Command("busybox", "true")) }) })
}

func (t *turn) log() {
	const lines = 400_000
	p := t.warmUp(sleep...)
	id := t.createContainer(p, "writer", "/load", "lines", fmt.Sprint(lines))
	speed := rate(100*lines, func() {
		must(t.StartContainer(t.ctx, &cri.StartContainerRequest{ContainerId: id}))
		t.awaitLog(p.log("writer"), " end\n")
	})
	logged := bytes.Count(must(os.ReadFile(p.log("writer"))), []byte(" stdout F "))
	expect(logged == lines+1, "the log has %d lines of %d", logged, lines+1)
	t.record("log", speed)
}

const tcpBytes = 256 << 20

func (t *turn) tcp() {
	p := t.warmUp(sleep...)
	_, port, _ := net.SplitHostPort(t.server)
	host := map[string]string{crib: "host.crib.internal", containerd: "10.0.2.2"}[t.runtime] // the user's loopback
	t.repeat("tcp", 2, func() float64 {
		return gigabitsOf(t.run(p, "/load", "send", host+":"+port, fmt.Sprint(tcpBytes)))
	})
}

// floorTCP is plain loopback.
func (t *turn) floorTCP() {
	t.repeat("tcp", 2, func() float64 {
		return gigabitsOf(string(output(exec.Command("load", "send", t.server, fmt.Sprint(tcpBytes)))))
	})
}

func gigabitsOf(seconds string) float64 {
	return tcpBytes * 8 / 1e9 / must(strconv.ParseFloat(strings.TrimSpace(seconds), 64))
}

func (t *turn) manyPods() {
	t.warmUp(sleep...)
	t.growTo(30)
	t.repeat("list-30", 200, t.list)
	if t.wants("memory-50") && !isEndpoint(t.runtime) {
		t.growTo(50)
		t.record("memory-50", runtimeMemory())
	}
}

func (t *turn) scale() {
	t.warmUp(sleep...)
	for _, pods := range scales {
		if !t.wants(scaled("start", pods), scaled("list", pods), scaled("stats", pods)) {
			continue
		}
		t.growTo(pods - 9)
		for t.podCount < pods {
			t.record(scaled("start", pods), timed(func() { t.startPod(sleep...) }))
		}
		t.growTo(pods)
		t.repeat(scaled("list", pods), 50, t.list)
		// Without cgroups a runtime may return no stats. Skip the measure then, or the empty answer would count as fast.
		if err := try(func() { t.repeat(scaled("stats", pods), 5, t.stats) }); err != nil {
			log.Printf("%s has no stats at %d pods: %v", t.runtime, pods, err)
		}
	}
}

// growTo starts pods until there are that many, and waits a moment for the runtime to go idle.
func (t *turn) growTo(pods int) {
	for t.podCount < pods {
		t.startPod(sleep...)
	}
	time.Sleep(200 * time.Millisecond)
}

func (t *turn) list() float64 {
	return timed(func() {
		n := len(must(t.ListContainers(t.ctx, &cri.ListContainersRequest{})).GetContainers())
		expect(n >= t.podCount, "ListContainers gave %d of %d", n, t.podCount)
	})
}

func (t *turn) stats() float64 {
	return timed(func() {
		n := len(must(t.ListContainerStats(t.ctx, &cri.ListContainerStatsRequest{})).GetStats())
		expect(n >= t.podCount, "ListContainerStats gave %d of %d", n, t.podCount)
	})
}
