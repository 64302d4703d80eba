//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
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

// The kubelet counts a crash's back-off from the exit time. If that seems an hour ago, it does not wait at all.
func TestClockDefeatsTheKubeletsBackOff(t *testing.T) {
	s := newSandbox(t)
	s.up()
	since := time.Now().Truncate(time.Second)
	s.crib("node", "clock", "-1h").ok()
	s.write("pods/crash.yaml", `
apiVersion: v1
kind: Pod
metadata: {name: crash}
spec: {containers: [{name: main, image: crib.internal/host, command: ["false"]}]}`)
	s.crib("kubelet", "--manifests", "pods")

	var last corev1.ContainerStatus
	eventually(t, "three restarts", func() bool {
		var pods corev1.PodList
		reply := s.kubeletAPI("/pods")
		if reply.code() != 0 || json.Unmarshal([]byte(reply.ok()), &pods) != nil || len(pods.Items) == 0 {
			return false
		}
		for _, last = range pods.Items[0].Status.ContainerStatuses {
			equal(t, "backs off", last.State.Waiting != nil && last.State.Waiting.Reason == "CrashLoopBackOff", false)
		}
		return last.RestartCount >= 3 && last.LastTerminationState.Terminated != nil
	})
	exit := last.LastTerminationState.Terminated.FinishedAt
	wantOffset(t, fmt.Sprint("the exit in the pod's status, ", exit), exit.UnixNano(), since, -time.Hour)
}
