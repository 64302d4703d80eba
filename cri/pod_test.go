package cri

import (
	"context"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/internal/cause"
	"crib/sandbox/api"
)

func TestPodLifeCycle(t *testing.T) {
	f := newFixture(t)
	pod := f.runPod("web")
	equal(t, "state", f.podStatus(pod).GetState(), ready)
	equal(t, "address", f.podStatus(pod).GetNetwork().GetIp(), podAddress)
	equal(t, "hostname", string(must(os.ReadFile(filepath.Join(f.layout.Pod(pod), "hostname")))(t)), must(os.Hostname())(t)+"\n")
	app := f.run(pod, "app")
	f.wantOnly(pod, app)

	for range 2 {
		ok(t, f.stopSandbox(pod))
		equal(t, "state", f.podStatus(pod).GetState(), notReady)
		equal(t, "address", f.podStatus(pod).GetNetwork().GetIp(), "")
		f.wantExit(app, killed, "Error")
	}
	wantKind(t, errorOf(f.tryCreate(pod, containerConfig("late"))), cause.WrongState)

	for range 2 {
		ok(t, f.removeSandbox(pod))
		f.wantOnly()
	}
	ok(t, f.stopSandbox(pod))
	wantKind(t, errorOf(f.PodSandboxStatus(f.ctx, &cri.PodSandboxStatusRequest{PodSandboxId: pod})), cause.NotFound)
}

func TestInvalidPodsLeaveNothing(t *testing.T) {
	for name, edit := range map[string]func(*cri.RunPodSandboxRequest){
		"no name":          func(r *cri.RunPodSandboxRequest) { r.Config.Metadata = nil },
		"relative log dir": func(r *cri.RunPodSandboxRequest) { r.Config.LogDirectory = "logs" },
		"unknown handler":  func(r *cri.RunPodSandboxRequest) { r.RuntimeHandler = "kata" },
		"port too high": func(r *cri.RunPodSandboxRequest) {
			r.Config.PortMappings = []*cri.PortMapping{{HostPort: 65536, ContainerPort: 80}}
		},
		"hostname of two words": func(r *cri.RunPodSandboxRequest) { r.Config.Hostname = "a b" }, // found after the node has run the pod
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			request := &cri.RunPodSandboxRequest{Config: podConfig("web")}
			edit(request)
			wantKind(t, errorOf(f.RunPodSandbox(f.ctx, request)), cause.Invalid)
			f.wantOnly(f.runPod("web"))
		})
	}
}

func TestPodNameIsReservedFromRunToRemove(t *testing.T) {
	f := newFixture(t)
	during := make(chan error, 1)
	beforeNext(f.fake, api.RunPod, func() error {
		during <- errorOf(f.tryRunPod(podConfig("web")))
		return nil
	})
	pod := f.runPod("web")
	wantKind(t, receive(t, during), cause.Exists)

	ok(t, f.stopSandbox(pod))
	wantKind(t, errorOf(f.tryRunPod(podConfig("web"))), cause.Exists)
	retry := podConfig("web")
	retry.Metadata.Attempt = 1
	second := must(f.tryRunPod(retry))(t)

	ok(t, f.removeSandbox(pod))
	f.wantOnly(second, f.runPod("web"))
}

func TestRunPodIsUndoneIfTheNodeFails(t *testing.T) {
	f := newFixture(t)
	failNext(f.fake, api.RunPod)
	wantKind(t, errorOf(f.tryRunPod(podConfig("web"))), cause.Exhausted)
	f.wantOnly(f.runPod("web"))
}

func TestRunPodIsUndoneIfTheCallerCancels(t *testing.T) {
	f := newFixture(t)
	ctx, cancel := context.WithCancel(f.ctx)
	beforeNext(f.fake, api.RunPod, func() error { cancel(); return nil })
	wantKind(t, errorOf(f.RunPodSandbox(ctx, &cri.RunPodSandboxRequest{Config: podConfig("web")})), cause.Canceled)
	f.wantOnly(f.runPod("web"))
}

func TestFailedPodRemovalCanBeRetried(t *testing.T) {
	f := newFixture(t)
	pod := f.runPod("web")
	app := f.run(pod, "app")

	failNext(f.fake, api.StopPod)
	wantKind(t, f.removeSandbox(pod), cause.Exhausted)
	equal(t, "state", f.podStatus(pod).GetState(), ready)

	failNext(f.fake, api.RemoveContainer)
	wantKind(t, f.removeSandbox(pod), cause.Exhausted)
	equal(t, "state", f.podStatus(pod).GetState(), notReady)
	equal(t, "listed", f.listed(), sorted([]string{pod, app}))

	ok(t, f.removeSandbox(pod))
	f.wantOnly()
}

func TestAbandonedPodIsRemoved(t *testing.T) {
	f := newFixture(t)
	lock := must(os.Create(f.layout.OwnerLock("web")))(t)
	ok(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))
	config := podConfig("web")
	config.Annotations = map[string]string{WhenAbandoned: "remove"}
	pod := must(f.tryRunPod(config))(t)
	app := f.run(pod, "app")

	events := f.subscribe()
	lock.Close()
	events.want(app, stopped)
	events.want(pod, stopped)
	events.want(app, deleted)
	events.want(pod, deleted)
	f.wantOnly()
}

func TestFindByPrefix(t *testing.T) {
	x := newIndex[int]("pod")
	x.items["abc"], x.items["abd"] = 1, 2
	x.items["xyz"] = 3
	equal(t, "by id", must(x.find("abd"))(t), 2)
	equal(t, "by prefix", must(x.find("x"))(t), 3)
	wantKind(t, errorOf(x.find("ab")), cause.Invalid)
	wantKind(t, errorOf(x.find("")), cause.Invalid)
	wantKind(t, errorOf(x.find("b")), cause.NotFound)
}
