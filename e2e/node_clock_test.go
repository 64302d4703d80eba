//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// wantOffset checks a timestamp that was taken between since and now, on a clock with that offset.
func wantOffset(t testing.TB, what string, nanoseconds int64, since time.Time, offset time.Duration) {
	t.Helper()
	if unstepped := time.Unix(0, nanoseconds).Add(-offset); unstepped.Before(since) || unstepped.After(time.Now()) {
		t.Errorf("%s is %v from now, want %v", what, time.Until(time.Unix(0, nanoseconds)), offset)
	}
}

func TestClock(t *testing.T) {
	s := up(t)
	since := time.Now()
	pod := s.runPod(podConfig())
	old := s.startIn(pod, containerConfig(idle))
	before := s.containerStatus(old)
	events := must(s.GetContainerEvents(s.ctx, &cri.GetEventsRequest{}))(t)

	s.crib("node", "clock").fails(2, "accepts 1 arg")
	s.crib("node", "clock", "-1h", "--typo").fails(2, "unknown flag: --typo")
	s.crib("node", "clock", "-1").fails(2, `"-1" is not a step`)
	s.crib("node", "clock", "-900000h").fails(1, "must stay between 1971 and 2200")
	contains(t, s.crib("node", "clock", "-h").ok(), "Usage:")
	contains(t, s.crib("node", "clock", "-1h", "--name", "default").ok(), "1h0m0s behind")
	contains(t, s.crib("trace", "--no-follow").ok(), "clock steps by -1h0m0s")

	young := s.startIn(pod, containerConfig(idle))
	event := must(events.Recv())(t)
	for event.GetContainerId() != young {
		event = must(events.Recv())(t)
	}
	wantOffset(t, "an event", event.GetCreatedAt(), since, -time.Hour)
	wantOffset(t, "the pod in an event", event.GetPodSandboxStatus().GetCreatedAt(), since, 0)
	stats := must(s.ContainerStats(s.ctx, &cri.ContainerStatsRequest{ContainerId: young}))(t)
	wantOffset(t, "the stats", stats.GetStats().GetCpu().GetTimestamp(), since, -time.Hour)

	contains(t, s.crib("node", "clock", "+3h").ok(), "2h0m0s ahead")
	s.stop(old, 0)
	for _, upset := range [][]string{{"restart"}, {"node", "reboot", "--power-cut"}} {
		s.crib(upset...).ok()
		equal(t, "a start before the steps", s.containerStatus(old).GetStartedAt(), before.GetStartedAt())
		wantOffset(t, "a start between the steps", s.containerStatus(young).GetStartedAt(), since, -time.Hour)
		wantOffset(t, "an exit after them", s.containerStatus(old).GetFinishedAt(), since, 2*time.Hour)
		if status := s.containerStatus(young); status.GetState() == cri.ContainerState_CONTAINER_RUNNING {
			equal(t, "the exit time of what runs", status.GetFinishedAt(), 0)
		}
		filter := &cri.ContainerFilter{Id: young}
		listed := must(s.ListContainers(s.ctx, &cri.ListContainersRequest{Filter: filter}))(t).GetContainers()
		wantOffset(t, "a listed container", listed[0].GetCreatedAt(), since, -time.Hour)
	}
}

// A pod's start time is from the kubelet's own clock, and a container's from the runtime's.
func TestClockIsTheKubeletsToo(t *testing.T) {
	s := up(t)
	check(t, os.Mkdir(filepath.Join(s.dir, "pods"), 0o755))
	s.crib("kubelet", "--manifests", "pods")
	wantStart := func(name string, offset time.Duration) {
		since := time.Now().Truncate(time.Second)
		s.write("pods/"+name+".yaml", fmt.Sprintf(
			"apiVersion: v1\nkind: Pod\nmetadata: {name: %s}\nspec: {containers: [{name: main, image: crib.internal/host, command: [sleep, 1d]}]}", name))
		eventually(t, "pod "+name, func() bool {
			var pods corev1.PodList
			if reply := s.kubeletAPI("/pods"); reply.code() == 0 {
				check(t, json.Unmarshal([]byte(reply.ok()), &pods))
			}
			for _, pod := range pods.Items {
				if strings.HasPrefix(pod.Name, name) && pod.Status.Phase == corev1.PodRunning {
					wantOffset(t, "the start of pod "+name, pod.Status.StartTime.UnixNano(), since, offset)
					wantOffset(t, "that of its container", pod.Status.ContainerStatuses[0].State.Running.StartedAt.UnixNano(), since, offset)
					return true
				}
			}
			return false
		})
	}
	wantStart("before", 0)
	s.crib("node", "clock", "-48h").ok()
	wantStart("stepped", -48*time.Hour)
	s.crib("node", "reboot", "--power-cut").ok()
	wantStart("rebooted", -48*time.Hour)
}
