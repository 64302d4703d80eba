//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/lab/trace"
)

// addSleepers gives the kubelet static pods, each with one container of the pod's name that is never restarted.
func (s *sandbox) addSleepers(names ...string) {
	for _, name := range names {
		draft := s.write(name+".yaml", fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: %[1]s}
spec:
  restartPolicy: Never
  containers: [{name: %[1]s, image: crib.internal/host, command: [sh, -c, "trap 'exit 0' TERM; echo ready; sleep 1d & wait"]}]`, name))
		check(s.t, os.Rename(draft, filepath.Join(s.dir, "pods", name+".yaml"))) // or the kubelet may read half of it
	}
}

// kubeletWithSleepers returns once the kubelet has seen them run.
func (s *sandbox) kubeletWithSleepers(patch string, names ...string) {
	s.up()
	check(s.t, os.Mkdir(filepath.Join(s.dir, "pods"), 0o755))
	s.addSleepers(names...)
	s.crib("kubelet", "--manifests", "pods", "--config-patch", s.write("patch.yaml", patch))
	for _, name := range names {
		s.awaitLog(s.awaitContainer(name), "ready")
		s.awaitBelief(name, "running")
	}
}

// belief is the state that the kubelet reports for the container of that name.
func (s *sandbox) belief(name string) string {
	var pods corev1.PodList
	if reply := s.kubeletAPI("/pods"); reply.code() == 0 {
		check(s.t, json.Unmarshal([]byte(reply.ok()), &pods))
	}
	for _, pod := range pods.Items {
		for _, c := range pod.Status.ContainerStatuses {
			switch {
			case c.Name != name:
			case c.State.Running != nil:
				return "running"
			case c.State.Terminated != nil:
				return fmt.Sprint("exited with ", c.State.Terminated.ExitCode)
			}
		}
	}
	return "unknown"
}

func (s *sandbox) awaitBelief(name, want string) {
	s.t.Helper()
	eventually(s.t, fmt.Sprintf("the kubelet to report %s as %s", name, want), func() bool { return s.belief(name) == want })
}

// eventsOf reads the whole lines that "crib trace -o json" has printed so far.
func eventsOf(p *process) (events []trace.Event) {
	for line := range strings.Lines(p.stdout.String()) {
		if strings.HasSuffix(line, "\n") {
			var e trace.Event
			check(p.t, json.Unmarshal([]byte(line), &e))
			events = append(events, e)
		}
	}
	return events
}

func TestFaultsUnderAKubelet(t *testing.T) {
	s := newSandbox(t)
	s.kubeletWithSleepers("{}", "first")
	s.withoutFaults(t, "edit and caller", checkEditForTheKubelet)
	s.withoutFaults(t, "kill-kubelet", checkKillBeforeAReply)
	s.withoutFaults(t, "a power cut is exact", checkPowerCutIsExact)
}

func checkEditForTheKubelet(s *sandbox) {
	id := s.awaitContainer("first")
	s.editFault("ContainerStatus --caller kubelet --image crib.internal/host", ".status.exitCode = 137").ok()
	s.fault("add ListPodSandbox --caller crictl --error Internal").ok() // which would blind the kubelet
	s.stop(id, 30)
	s.awaitBelief("first", "exited with 137")
	contains(s.t, s.crictl("inspect", id).ok(), `"exitCode": 0`)
	contains(s.t, s.inShell("crictl inspect "+id), `"exitCode": 0`)
	s.crictl("pods").fails(1, "injected by crib fault")
}

func checkKillBeforeAReply(s *sandbox) {
	kubelet, timeline := s.pidOf("kubelet"), s.tracing("--container", "orphan")
	s.fault("add CreateContainer --after --do kill-kubelet --times 1").ok()
	s.addSleepers("orphan")
	s.fault("wait").ok()
	equal(s.t, "the kubelet lives", alive(kubelet), false)
	s.awaitBelief("orphan", "running")
	timeline.stdout.await(s.t, "process started")
	inOrder(s.t, timeline.stdout.String(), "root mounted", "--do kill-kubelet", "the kubelet is killed", "<- CreateContainer.*Canceled", "-> StartContainer")
}

// A power cut takes milliseconds, in which few calls come. So the test stops the process that makes
// the cut, and lets the kubelet go on calling for as long as it needs.
func checkPowerCutIsExact(s *sandbox) {
	podsOnDisk := func() int { return len(must(os.ReadDir(filepath.Join(s.status().DataDir, "pods")))(s.t)) }
	before, machine := podsOnDisk(), s.pidOf("crib-machine")
	s.fault("add RunPodSandbox --pod late-* --hold --times 2").ok()
	s.addSleepers("late-1", "late-2")
	s.fault("wait --hits 2").ok()

	timeline := s.tracing("--all", "-o", "json")
	// fromHit returns those events that match, from the power cut's hit on.
	fromHit := func(match func(trace.Event) bool) []trace.Event {
		events := eventsOf(timeline)
		hit := slices.IndexFunc(events, func(e trace.Event) bool { return e.Kind == trace.Fault })
		if hit < 0 {
			return nil
		}
		return slices.DeleteFunc(events[hit:], func(e trace.Event) bool { return !match(e) })
	}
	isCall := func(e trace.Event) bool { return e.Kind == trace.Call && e.Caller == trace.Kubelet }
	s.fault("add RunPodSandbox --skip 2 --times 1 --do power-cut --down-for 1h").ok()
	check(s.t, syscall.Kill(machine, syscall.SIGSTOP))
	resume := func() { _ = syscall.Kill(machine, syscall.SIGCONT) }
	defer resume()
	s.addSleepers("a", "b", "c", "d", "e", "f")
	eventually(s.t, "the hit", func() bool { return s.faults()[1].Hits == 1 })
	equal(s.t, "release", s.fault("release").ok(), "Released 2 calls.")
	eventually(s.t, "later calls", func() bool { return len(fromHit(isCall)) >= 2 })
	eventually(s.t, "the work of the two skipped calls", func() bool {
		return len(slices.DeleteFunc(eventsOf(timeline), func(e trace.Event) bool {
			return e.Kind != trace.Reply || e.Method != "RunPodSandbox"
		})) >= 2
	})
	resume()
	timeline.stdout.await(s.t, `"action":"power-cut"`)

	equal(s.t, "new pods, of eight", podsOnDisk()-before, 2)
	for _, call := range fromHit(isCall) {
		for _, e := range fromHit(func(e trace.Event) bool {
			return e.Call == call.Call && e.Kind != trace.Call && e.Action != trace.Unanswered
		}) {
			s.t.Errorf("after the hit, %s #%d has a %s: %s%s", e.Method, e.Call, e.Kind, e.Code, e.Text)
		}
	}

	s.crib("node", "reboot").ok()
	s.fault("wait").ok()
	s.awaitContainer("late-1")
}

// With the evented PLEG, a kubelet before 1.37 lists the containers only every five minutes. Between, it knows what the
// events say. A later one takes an event only as a reason to look.
func TestFaultsOnAKubeletsEvents(t *testing.T) {
	s := newSandbox(t)
	s.kubeletWithSleepers("featureGates: {EventedPLEG: true}", "dropped", "edited", "held")
	s.fault("add GetContainerEvents --container dropped --drop").ok()
	s.editFault("GetContainerEvents --pod edited-*", ".containersStatuses[].exitCode = 42").ok()
	s.fault("add GetContainerEvents --container held --each --hold --times 1").ok()
	for _, name := range []string{"dropped", "edited", "held"} {
		id := s.awaitContainer(name)
		s.stop(id, 30)
		equal(t, "the real state", s.containerStatus(id).GetState(), cri.ContainerState_CONTAINER_EXITED)
	}
	s.fault("wait").ok()
	if kubeletMinor(t) >= "1.37" {
		for _, name := range []string{"dropped", "edited", "held"} {
			s.awaitBelief(name, "exited with 0")
		}
		return
	}
	s.awaitBelief("edited", "exited with 42")
	equal(t, "while its event is held", s.belief("held"), "running")
	s.fault("release").ok()
	s.awaitBelief("held", "exited with 0")
	equal(t, "after later events than its lost one", s.belief("dropped"), "running")
}
