//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"io"
	"net/netip"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

func TestNamesAndPrefixes(t *testing.T) {
	s := up(t)
	podSpec, config := podConfig(), containerConfig(idle)
	pod := s.runPod(podSpec)
	wantCode(t, errorOf(s.RunPodSandbox(s.ctx, &cri.RunPodSandboxRequest{Config: podSpec})), codes.AlreadyExists, "is reserved for", pod)
	id := s.startIn(pod[:12], config)
	s.crib("restart").ok()
	eventually(t, "the server", s.answers)
	wantCode(t, errorOf(s.tryCreate(pod, config)), codes.AlreadyExists, "is reserved for", id)
	equal(t, "by prefix", s.containerStatus(id[:10]).GetId(), id)
	equal(t, "filtered by prefixes", s.crictl("ps", "-q", "--id", id[:8], "--pod", pod[:8]).ok(), id)

	seen := map[byte]bool{id[0]: true}
	for {
		other := must(s.tryCreate(pod, containerConfig(idle)))(t)
		if seen[other[0]] {
			wantCode(t, s.tryStart(other[:1]), codes.InvalidArgument, "2 containers")
			break
		}
		seen[other[0]] = true
	}
	s.removePod(pod)
	s.removePod(pod)
	s.runPod(podSpec)
}

// drain counts the items and the messages of a streamed list.
func drain[Reply, Item any](t *testing.T, items func(*Reply) []Item) func(grpc.ServerStreamingClient[Reply], error) string {
	return func(stream grpc.ServerStreamingClient[Reply], err error) string {
		check(t, err)
		for total, messages := 0, 0; ; messages++ {
			reply, err := stream.Recv()
			if errors.Is(err, io.EOF) {
				return fmt.Sprint(total, " in ", messages)
			}
			check(t, err)
			total += len(items(reply))
		}
	}
}

func TestStreamedLists(t *testing.T) {
	s := up(t)
	for i := range 60 {
		config := podConfig()
		config.Labels = map[string]string{"third": fmt.Sprint(i%3 == 0)}
		if pod := s.runPod(config); i < 2 {
			s.startIn(pod, containerConfig(idle))
			must(s.tryCreate(pod, containerConfig(idle)))(t)
		}
	}
	pods := drain(t, (*cri.StreamPodSandboxesResponse).GetPodSandboxes)
	labelled := func(value string) *cri.StreamPodSandboxesRequest {
		return &cri.StreamPodSandboxesRequest{Filter: &cri.PodSandboxFilter{LabelSelector: map[string]string{"third": value}}}
	}
	for got, want := range map[string]string{
		"pods " + pods(s.StreamPodSandboxes(s.ctx, &cri.StreamPodSandboxesRequest{})): "pods 60 in 2",
		"some " + pods(s.StreamPodSandboxes(s.ctx, labelled("true"))):                 "some 20 in 1",
		"none " + pods(s.StreamPodSandboxes(s.ctx, labelled(""))):                     "none 0 in 0",
	} {
		equal(t, "items and messages", got, want)
	}
	equal(t, "containers", drain(t, (*cri.StreamContainersResponse).GetContainers)(s.StreamContainers(s.ctx, &cri.StreamContainersRequest{})), "4 in 1")
	equal(t, "stats", drain(t, (*cri.StreamContainerStatsResponse).GetContainerStats)(s.StreamContainerStats(s.ctx, &cri.StreamContainerStatsRequest{})), "2 in 1")
	equal(t, "pod stats", drain(t, (*cri.StreamPodSandboxStatsResponse).GetPodSandboxStats)(
		s.StreamPodSandboxStats(s.ctx, &cri.StreamPodSandboxStatsRequest{})), "60 in 2")
	equal(t, "metrics", drain(t, (*cri.StreamPodSandboxMetricsResponse).GetPodSandboxMetrics)(
		s.StreamPodSandboxMetrics(s.ctx, &cri.StreamPodSandboxMetricsRequest{})), "60 in 2")
	equal(t, "images", drain(t, (*cri.StreamImagesResponse).GetImages)(s.StreamImages(s.ctx, &cri.StreamImagesRequest{})), "1 in 1")
}

func TestEvents(t *testing.T) {
	s := up(t)
	events := must(s.GetContainerEvents(s.ctx, &cri.GetEventsRequest{}))(t)
	must(events.Header())(t)
	pod := s.runPod(podConfig())
	s.awaitExit(s.startIn(pod, containerConfig("exit 4")))
	s.removePod(pod)

	var got []string
	for range 8 {
		event := must(events.Recv())(t)
		equal(t, "the event's pod", event.GetPodSandboxStatus().GetId(), pod)
		subject, kind := "container", strings.Split(event.GetContainerEventType().String(), "_")[1]
		if event.GetContainerId() == pod {
			subject = "pod"
		} else if kind == "STOPPED" {
			equal(t, "exit code", event.GetContainersStatuses()[0].GetExitCode(), 4)
		}
		got = append(got, subject+" "+kind)
	}
	equal(t, "events", strings.Join(got, ", "),
		"pod CREATED, pod STARTED, container CREATED, container STARTED, container STOPPED, pod STOPPED, container DELETED, pod DELETED")
}

func TestRuntimeConfig(t *testing.T) {
	s := up(t)
	equal(t, "driver", must(s.RuntimeConfig(s.ctx, &cri.RuntimeConfigRequest{}))(t).GetLinux().GetCgroupDriver(), cri.CgroupDriver_CGROUPFS)
	update := func(ranges string) error {
		return errorOf(s.UpdateRuntimeConfig(s.ctx, &cri.UpdateRuntimeConfigRequest{
			RuntimeConfig: &cri.RuntimeConfig{NetworkConfig: &cri.NetworkConfig{PodCidr: ranges}},
		}))
	}
	old := s.start(containerConfig(idle))
	check(t, update("fd00::/64,10.244.3.0/24"))
	pod, _ := s.serve(podConfig())
	address := s.podStatus(pod).GetNetwork().GetIp()
	equal(t, "in the new range", netip.MustParsePrefix("10.244.3.0/24").Contains(netip.MustParseAddr(address)), true)
	contains(t, s.sh(old, "workload ask tcp "+address+":80 hi"), "hi from")
	wantCode(t, update("nonsense"), codes.InvalidArgument, "nonsense")
	check(t, update("fd00::/64"))
}
