//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// faultState is what scripts may rely on in "crib fault list -o json".
type faultState struct {
	ID, Hits, Waiting int
	Method            string
}

func (s *sandbox) fault(line string) *process {
	return s.crib(append([]string{"fault"}, strings.Fields(line)...)...)
}

func (s *sandbox) faults() (states []faultState) {
	s.t.Helper()
	check(s.t, json.Unmarshal([]byte(s.fault("list -o json").ok()), &states))
	return states
}

func (s *sandbox) awaitWaiting(calls int) {
	s.t.Helper()
	eventually(s.t, fmt.Sprint(calls, " waiting calls"), func() bool { return s.faults()[0].Waiting == calls })
}

// runPodInBackground makes the call in the background.
func (s *sandbox) runPodInBackground(ctx context.Context, name string) session {
	config, done := podConfig(), make(chan error, 1)
	config.Metadata.Name = name
	ctx, hangUp := context.WithCancel(ctx)
	go func() { done <- errorOf(s.RunPodSandbox(ctx, &cri.RunPodSandboxRequest{Config: config})) }()
	return session{s.t, hangUp, done}
}

func (s *sandbox) podCount() int {
	s.t.Helper()
	return len(must(s.ListPodSandbox(s.ctx, &cri.ListPodSandboxRequest{}))(s.t).GetItems())
}

func TestFaultErrors(t *testing.T) {
	s := up(t)
	list := func() error { return errorOf(s.ListContainers(s.ctx, &cri.ListContainersRequest{})) }
	s.fault("add ListContainers --error Internal --times 2").ok()
	s.fault("add ListContainers --error Aborted --message next --times 1").ok()
	wantCode(t, list(), codes.Internal, "crib fault 1")
	s.crib("restart").ok()
	eventually(t, "the new server", s.answers)
	wantCode(t, list(), codes.Internal)
	wantCode(t, list(), codes.Aborted, "next")
	check(t, list())
	equal(t, "the first rule", s.faults()[0], faultState{ID: 1, Hits: 2, Method: "ListContainers"})
	contains(t, s.crib("status").ok(), "ListContainers --error Internal --times 2 (hits 2/2")
	contains(t, s.crib("status", "-o", "json").ok(), `"faults"`, `"hits": 2`)
	equal(t, "faults in the trace", strings.Count(s.crib("trace", "--since", "1h", "--no-follow", "-o", "json").ok(), `"kind":"fault"`), 3)

	s.fault("add GetContainerEvents --error Unavailable").ok()
	wantCode(t, errorOf(must(s.GetContainerEvents(s.ctx, &cri.GetEventsRequest{}))(t).Recv()), codes.Unavailable)

	pod, config := s.runPod(podConfig()), containerConfig(idle)
	s.fault("add StartContainer --error DeadlineExceeded --after --container " + config.GetMetadata().GetName()).ok()
	s.startIn(pod, containerConfig(idle))
	id := must(s.tryCreate(pod, config))(t)
	wantCode(t, s.tryStart(id), codes.DeadlineExceeded)
	equal(t, "state", s.containerStatus(id).GetState(), cri.ContainerState_CONTAINER_RUNNING)

	ready := func() (text string) {
		for _, c := range must(s.Status(s.ctx, &cri.StatusRequest{}))(t).GetStatus().GetConditions() {
			text += fmt.Sprintf("%s=%v ", c.GetType(), c.GetStatus())
		}
		return text
	}
	s.fault("add Status --not-ready network").ok()
	s.fault("add Status --not-ready runtime --times 1").ok()
	equal(t, "both", ready(), "RuntimeReady=false NetworkReady=false ")
	equal(t, "one", ready(), "RuntimeReady=true NetworkReady=false ")
	s.fault("clear").ok()
	equal(t, "cleared", ready(), "RuntimeReady=true NetworkReady=true ")
}

func TestFaultWaits(t *testing.T) {
	s := newSandbox(t)
	s.up()
	s.fault("add RunPodSandbox --hold --pod web-*").ok()
	s.fault("release").fails(1, "no call is held")
	check(t, s.runPodInBackground(s.ctx, "db").wait())
	stays, leaves := s.runPodInBackground(s.ctx, "web-1"), s.runPodInBackground(s.ctx, "web-2")
	s.awaitWaiting(2)
	leaves.hangUp()
	s.awaitWaiting(1)
	equal(t, "pods while held", s.podCount(), 1)
	s.fault("release 1").ok()
	check(t, stays.wait())
	equal(t, "pods after the release", s.podCount(), 2)

	s.fault("clear").ok()
	s.fault("add RunPodSandbox --delay 1h --after --error Internal").ok()
	call := s.runPodInBackground(s.ctx, "late")
	s.awaitWaiting(1)
	equal(t, "pods while the reply waits", s.podCount(), 3)
	s.fault("clear 2 9").fails(1, "no fault 9")
	s.fault("clear 2").ok()
	check(t, call.wait())

	s.fault("add RunPodSandbox --delay 200ms --error Internal").ok()
	began := time.Now()
	wantCode(t, s.runPodInBackground(s.ctx, "slow").wait(), codes.Internal)
	equal(t, "waited", time.Since(began) >= 200*time.Millisecond, true)
}

func TestFaultAfterOutlivesTheCaller(t *testing.T) {
	s := up(t)
	id := s.start(containerConfig(idle))
	s.fault("add ExecSync --delay 1h --after --times 1").ok()
	ctx, hangUp := context.WithCancel(s.ctx)
	defer hangUp()
	done := make(chan error, 1)
	go func() {
		done <- errorOf(s.ExecSync(ctx, &cri.ExecSyncRequest{ContainerId: id, Cmd: []string{"sh", "-c", "until [ -e /go ]; do sleep 0.02; done; touch /done"}}))
	}()
	eventually(t, "the hit", func() bool { return s.faults()[0].Hits == 1 })
	hangUp()
	wantCode(t, <-done, codes.Canceled)
	s.sh(id, "touch /go; until [ -e /done ]; do sleep 0.02; done")
	s.crib("trace", "--since", "1h", "-o", "json").stdout.await(t, `"kind":"fault"`)
	s.awaitWaiting(0)
}

func TestFaultApply(t *testing.T) {
	s := newSandbox(t)
	s.up()
	const file = "version: 1\nfaults:\n  - {method: Version, error: Unavailable, rate: 0.3, seed: 7}\n"
	run := func() (failures []int) {
		s.crib("fault", "apply", s.write("faults.yaml", file)).ok()
		for i := range 100 {
			if status.Code(errorOf(s.Version(s.ctx, &cri.VersionRequest{}))) == codes.Unavailable {
				failures = append(failures, i)
			}
		}
		return failures
	}
	first := run()
	equal(t, "the second run", fmt.Sprint(run()), fmt.Sprint(first))
	equal(t, fmt.Sprint(len(first), " is about 30"), len(first) > 15 && len(first) < 45, true)

	s.crib("fault", "apply", s.write("bad.yaml", file+"  - {method: Stats, hold: true}\n")).fails(1, "bad.yaml: line 4", "did you mean Status?")
	s.fault("add Status --hold --delay 1s").fails(2, "not both")
	s.fault("add Exec --hold --pod a --pod b").fails(2, "more than once")
	equal(t, "rules", fmt.Sprint(s.faults()), fmt.Sprint([]faultState{{ID: 2, Hits: len(first), Method: "Version"}}))
	contains(t, s.crib("__complete", "fault", "add", "").ok(), "RunPodSandbox")
	contains(t, s.crib("__complete", "fault", "add", "Exec", "--error", "").ok(), "DeadlineExceeded")
}

func TestFaultSessions(t *testing.T) {
	onBothTransports(t, func(t *testing.T, s streamer) {
		id := s.start(containerConfig(idle))
		s.fault("add Exec --refuse " + map[string]string{"spdy": "websocket", "websocket": "spdy"}[s.transport]).ok()
		s.fault("add Exec --times 1 --message not-today --refuse " + s.transport).ok()
		contains(t, fmt.Sprint(s.exec(id, "true", streams{Stdout: io.Discard}).wait()), "not-today")
		equal(t, "the next session", s.exec(id, "exit 3", streams{Stdout: io.Discard}).code(), 3)

		s.fault("add Exec --cut-after 100kB --times 1").ok()
		var got output
		_ = s.exec(id, "yes", streams{Stdout: &got}).wait() // clients differ on whether a cut is an error
		size := len(got.String())
		equal(t, fmt.Sprint(size, " bytes are within the cut"), size > 0 && size <= 100_000, true)

		s.fault("add Exec --throttle 100kB/s").ok()
		began := time.Now()
		var slow output
		check(t, s.exec(id, "head -c 200000 /dev/zero", streams{Stdout: &slow}).wait())
		equal(t, "throttled bytes", len(slow.String()), 200_000)
		equal(t, "slowed", time.Since(began) > time.Second, true)
		equal(t, "hits on the other transport", s.faults()[0].Hits, 0)
	})
}
