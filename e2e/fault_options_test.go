//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// editFault is "crib fault add" with a filter, which may have spaces.
func (s *sandbox) editFault(line, filter string) *process {
	return s.crib(append(strings.Fields("fault add "+line+" --edit"), filter)...)
}

// withoutFaults runs a subtest on a sandbox that others share.
func (s *sandbox) withoutFaults(t *testing.T, name string, run func(*sandbox)) {
	t.Run(name, func(t *testing.T) {
		s := s.in(t)
		s.fault("clear").ok()
		run(s)
	})
}

func TestFaultOptions(t *testing.T) {
	s := up(t)
	s.withoutFaults(t, "image and skip", checkImageAndSkip)
	s.withoutFaults(t, "edit", checkEdit)
	s.withoutFaults(t, "messages", checkMessageFaults)
	s.withoutFaults(t, "restart-runtime", checkRestartAtACall)
	s.withoutFaults(t, "reboot", checkRebootAtACall)
	s.withoutFaults(t, "an action that fails", checkFailedAction)
}

func checkImageAndSkip(s *sandbox) {
	pod := s.runPod(podConfig())
	s.fault("add StartContainer --image nginx --error Internal").ok()
	s.fault("add StartContainer --image docker.io/library/busybox --skip 1 --times 1 --error Aborted").ok()
	s.fault("add PullImage --image busybox:* --error Unavailable").ok()
	s.startIn(pod, containerConfig(idle))
	s.fault("wait 2 --timeout 1ms").fails(1, "0 of 1 times")
	id := must(s.tryCreate(pod, containerConfig(idle)))(s.t)
	wantCode(s.t, s.tryStart(id), codes.Aborted)
	equal(s.t, "wait", s.fault("wait 2").ok(), "Fault 2 has hit 1 time.")
	check(s.t, s.tryStart(id))
	s.crictl("pull", "busybox").fails(1, "injected by crib fault 3")
	s.pull("crib.internal/host")
}

func checkEdit(s *sandbox) {
	config := containerConfig("true")
	edited, other := s.start(config), s.start(containerConfig("true"))
	before := s.awaitExit(edited)
	s.awaitExit(other)
	s.editFault("ContainerStatus", ".status.exitcode = 137").fails(2, `no field "exitcode"`, "exitCode")
	s.editFault("ContainerStatus", ".status.exitCode = ").fails(2, "ends too early")
	s.editFault("ContainerStatus", `.status.id = "x" * 2e9`).fails(2, "512 MiB")
	equal(s.t, "rules after the refusals", len(s.faults()), 0)

	s.editFault("ContainerStatus --container "+config.GetMetadata().GetName(), ".status.exitCode = 137").ok()
	before.ExitCode = 137
	equal(s.t, "the edited status", s.containerStatus(edited).String(), before.String())
	equal(s.t, "another's exit code", s.containerStatus(other).GetExitCode(), 0)
	contains(s.t, s.crictl("inspect", edited).ok(), `"exitCode": 137`)
	s.fault("wait --hits 2").ok()

	server := s.status().PIDs.Server
	s.editFault("Version --times 1", `if .runtimeName == "crib" then .version = "x" * 2e9 end`).ok()
	wantCode(s.t, errorOf(s.Version(s.ctx, &cri.VersionRequest{})), codes.Internal, "cannot edit the reply", "512 MiB")
	s.fault("wait").fails(1, "has failed", "512 MiB")
	contains(s.t, s.fault("list").ok(), "failed: edit: the filter needs more")
	equal(s.t, "the server after a filter ran out of memory", s.status().PIDs.Server, server)
}

func checkMessageFaults(s *sandbox) {
	pod := s.runPod(podConfig())
	events := must(s.GetContainerEvents(s.ctx, &cri.GetEventsRequest{}))(s.t)
	must(events.Header())(s.t)
	// The rules reach a stream that is open already.
	s.fault("add GetContainerEvents --container lossy --drop --skip 1 --times 1").ok()
	s.fault("add GetContainerEvents --container slow --each --hold --times 1").ok()
	s.editFault("GetContainerEvents --container echo", `., (select(.containerEventType == "CONTAINER_DELETED_EVENT"))`).ok()
	names := map[string]string{}
	for _, name := range []string{"lossy", "slow", "echo"} {
		config := containerConfig(idle)
		config.Metadata.Name = name
		id := s.startIn(pod, config)
		names[id] = name
		s.stop(id, 0)
		must(s.RemoveContainer(s.ctx, &cri.RemoveContainerRequest{ContainerId: id}))(s.t)
	}
	receive := func(count int) (text string) {
		for range count {
			event := must(events.Recv())(s.t)
			text += fmt.Sprint(names[event.GetContainerId()], ":", strings.Split(event.GetContainerEventType().String(), "_")[1], " ")
		}
		return text
	}
	equal(s.t, "before the hold", receive(3), "lossy:CREATED lossy:STOPPED lossy:DELETED ")
	s.fault(fmt.Sprint("wait ", s.faults()[1].ID)).ok()
	equal(s.t, "hits on the events behind the held one", s.faults()[2].Hits, 0)
	equal(s.t, "release", s.fault("release").ok(), "Released 1 call.")
	equal(s.t, "after it", receive(9), "slow:CREATED slow:STARTED slow:STOPPED slow:DELETED "+
		"echo:CREATED echo:STARTED echo:STOPPED echo:DELETED echo:DELETED ")
	contains(s.t, s.crib("trace", "--no-follow").ok(), "--drop --skip 1 --times 1 (CONTAINER_STARTED_EVENT)")
}

func checkRestartAtACall(s *sandbox) {
	id := must(s.tryCreate(s.runPod(podConfig()), containerConfig(idle)))(s.t)
	for _, c := range []struct {
		flag string
		want cri.ContainerState
	}{{"", cri.ContainerState_CONTAINER_CREATED}, {"--after", cri.ContainerState_CONTAINER_RUNNING}} {
		server := s.status().PIDs.Server
		s.fault("add StartContainer --do restart-runtime --times 1 " + c.flag).ok()
		wantCode(s.t, s.tryStart(id), codes.Unavailable)
		s.fault("wait").ok()
		eventually(s.t, "the new server", s.answers)
		equal(s.t, "the server is new", s.status().PIDs.Server != server, true)
		equal(s.t, "the state after a restart "+c.flag, s.containerStatus(id).GetState(), c.want)
	}
}

func checkRebootAtACall(s *sandbox) {
	for action, exitCode := range map[string]int32{"reboot": 7, "power-cut": 255} {
		id := s.start(containerConfig("trap 'exit 7' TERM; echo ready; sleep 1000 & wait"))
		s.awaitLog(id, "ready")
		pods := s.podCount()
		s.fault("add RunPodSandbox --times 1 --do " + action).ok()
		wantCode(s.t, s.runPodInBackground(s.ctx, "never").wait(), codes.Unavailable)
		s.fault("wait").ok()
		eventually(s.t, "the new server", s.answers)
		equal(s.t, "the exit code after a "+action, s.containerStatus(id).GetExitCode(), exitCode)
		equal(s.t, "pods after a "+action, s.podCount(), pods)
	}
}

func checkFailedAction(s *sandbox) {
	s.fault("add RunPodSandbox --do kill-kubelet").ok()
	s.runPod(podConfig())
	s.fault("wait").fails(1, "kill-kubelet: no kubelet")
}
