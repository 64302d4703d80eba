package cri

import (
	"context"
	"math"
	"syscall"
	"testing"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/internal/cause"
	"crib/sandbox/api"
)

func TestContainerLifeCycle(t *testing.T) {
	f := newFixture(t)
	pod := f.runPod("web")
	id := f.create(pod, "app")
	equal(t, "state", f.status(id).GetState(), stateCreated)
	equal(t, "start time", f.status(id).GetStartedAt(), 0)

	ok(t, f.start(id))
	wantKind(t, f.start(id), cause.WrongState)
	equal(t, "state", f.status(id).GetState(), stateRunning)
	equal(t, "start time", f.status(id).GetStartedAt(), f.fake.container(id).status.StartedAt.UnixNano())
	equal(t, "finish time", f.status(id).GetFinishedAt(), 0)

	for range 2 {
		ok(t, f.stop(id))
		f.wantExit(id, killed, "Error")
	}
	wantKind(t, f.start(id), cause.WrongState)
	wantKind(t, errorOf(f.tryCreate(pod, containerConfig("app"))), cause.Exists)

	for range 2 {
		ok(t, f.remove(id))
		f.wantOnly(pod)
	}
	ok(t, f.stop(id))
	wantKind(t, f.start(id), cause.NotFound)
	f.wantOnly(pod, f.create(pod, "app"))
}

func TestContainerNameSpansAPodsAttempts(t *testing.T) {
	f := newFixture(t)
	first := f.create(f.runPod("web"), "app")
	f.create(f.runPod("other"), "app")
	again := podConfig("web")
	again.Metadata.Attempt = 1
	pod := must(f.tryRunPod(again))(t)
	wantKind(t, errorOf(f.tryCreate(pod, containerConfig("app"))), cause.Exists)
	f.restartServer()
	wantKind(t, errorOf(f.tryCreate(pod, containerConfig("app"))), cause.Exists)
	ok(t, f.remove(first))
	f.create(pod, "app")
}

func TestStopPassesSignalAndGrace(t *testing.T) {
	f := newFixture(t)
	id := f.run(f.runPod("web"), "app")
	for seconds, grace := range map[int64]time.Duration{-1: 0, 7: 7 * time.Second, math.MaxInt64: math.MaxInt32 * time.Second} {
		must(f.StopContainer(f.ctx, &cri.StopContainerRequest{ContainerId: id, Timeout: seconds}))(t)
		equal(t, "request", f.fake.container(id).stop, api.Stop{ID: id, Signal: int(syscall.SIGTERM), Grace: grace})
	}
}

func TestFailedStartIsAnExit(t *testing.T) {
	f := newFixture(t)
	config := containerConfig("app")
	config.Command = []string{missingProgram}
	id := must(f.tryCreate(f.runPod("web"), config))(t)
	f.killServer() // ends only the Watch feed, so the status has to come from the call
	wantKind(t, f.start(id), cause.Invalid)
	f.wantExit(id, 128, "StartError")
	equal(t, "message", f.status(id).GetMessage(), "no such program")
}

func TestRefusedContainersLeaveNothing(t *testing.T) {
	type request = cri.CreateContainerRequest
	secure := func(r *request, security *cri.LinuxContainerSecurityContext) {
		r.Config.Linux = &cri.LinuxContainerConfig{SecurityContext: security}
	}
	target := func(r *request, id string) {
		secure(r, &cri.LinuxContainerSecurityContext{NamespaceOptions: &cri.NamespaceOption{Pid: cri.NamespaceMode_TARGET, TargetId: id}})
	}
	f := newFixture(t)
	pod, otherPod := f.runPod("web"), f.runPod("other")
	idle, foreign := f.create(pod, "idle"), f.run(otherPod, "app")
	for name, test := range map[string]struct {
		want cause.Kind
		edit func(*request)
	}{
		"no name":      {cause.Invalid, func(r *request) { r.Config.Metadata = nil }},
		"no image":     {cause.Invalid, func(r *request) { r.Config.Image = nil }},
		"no command":   {cause.Invalid, func(r *request) { r.Config.Command = nil }}, // found after the node has mounted the root
		"no pod":       {cause.Invalid, func(r *request) { r.PodSandboxId = "" }},
		"unknown pod":  {cause.NotFound, func(r *request) { r.PodSandboxId = "unknown" }},
		"name taken":   {cause.Exists, func(r *request) { r.Config.Metadata.Name = "idle" }},
		"absent image": {cause.NotFound, func(r *request) { r.Config.Image.Image = "absent" }},
		"absent image volume": {cause.NotFound, func(r *request) {
			r.Config.Mounts = []*cri.Mount{{ContainerPath: "/v", Readonly: true, Image: &cri.ImageSpec{Image: "absent"}}}
		}},
		"unmapped user": {cause.WrongState, func(r *request) {
			secure(r, &cri.LinuxContainerSecurityContext{RunAsUser: &cri.Int64Value{Value: 1000}})
		}},
		"unknown target":        {cause.NotFound, func(r *request) { target(r, "unknown") }},
		"target in another pod": {cause.Invalid, func(r *request) { target(r, foreign) }},
		"target not running":    {cause.WrongState, func(r *request) { target(r, idle) }},
	} {
		t.Run(name, func(t *testing.T) {
			r := &request{PodSandboxId: pod, Config: containerConfig("app")}
			test.edit(r)
			wantKind(t, errorOf(f.CreateContainer(f.ctx, r)), test.want)
		})
	}
	f.wantOnly(pod, otherPod, idle, foreign, f.create(pod, "app"))

	ok(t, f.removeSandbox(pod))
	ok(t, f.removeSandbox(otherPod))
	f.removeImage()
	equal(t, "layers", f.layersOnDisk(), 0)
}

func TestCreateIsUndone(t *testing.T) {
	f := newFixture(t)
	pod := f.runPod("web")
	failNext(f.fake, api.CreateContainer)
	wantKind(t, errorOf(f.tryCreate(pod, containerConfig("app"))), cause.Exhausted)
	f.wantOnly(pod)

	ctx, cancel := context.WithCancel(f.ctx)
	beforeNext(f.fake, api.CreateContainer, func() error { cancel(); return nil })
	request := &cri.CreateContainerRequest{PodSandboxId: pod, Config: containerConfig("app")}
	wantKind(t, errorOf(f.CreateContainer(ctx, request)), cause.Canceled)
	f.wantOnly(pod)

	f.removeImage()
	equal(t, "layers", f.layersOnDisk(), 0)
}

func TestFailedStopAndRemoveCanBeRetried(t *testing.T) {
	f := newFixture(t)
	pod := f.runPod("web")
	id := f.run(pod, "app")
	failNext(f.fake, api.StopContainer)
	wantKind(t, f.stop(id), cause.Exhausted)
	failNext(f.fake, api.RemoveContainer)
	wantKind(t, f.remove(id), cause.Exhausted)
	equal(t, "state", f.status(id).GetState(), stateRunning)
	f.wantOnly(pod, id)

	ok(t, f.remove(id))
	f.wantOnly(pod)
}

func TestUpdateMergesAndStoresLimits(t *testing.T) {
	const mib = 1 << 20
	f := newFixture(t)
	id := f.create(f.runPod("web"), "app")
	ok(t, f.update(id, &cri.LinuxContainerResources{CpuShares: 512, MemoryLimitInBytes: 64 * mib, MemorySwapLimitInBytes: 80 * mib}))
	ok(t, f.start(id))
	equal(t, "limit at the start", *f.fake.container(id).start.Spec.Linux.Resources.Memory.Limit, 64*mib)

	ok(t, f.update(id, &cri.LinuxContainerResources{MemoryLimitInBytes: 128 * mib}))
	equal(t, "limit in the node", *f.fake.container(id).limits.Resources.Memory.Limit, 128*mib)

	failNext(f.fake, api.Limit)
	wantKind(t, f.update(id, &cri.LinuxContainerResources{CpuShares: 8}), cause.Exhausted)
	wantKind(t, f.update(id, &cri.LinuxContainerResources{CpuShares: -1}), cause.Invalid)
	wantKind(t, f.update(id, &cri.LinuxContainerResources{CpusetCpus: "0"}), cause.WrongState) // the node lacks the controller

	for range 2 {
		got := f.status(id).GetResources().GetLinux()
		equal(t, "shares", got.GetCpuShares(), 512)
		equal(t, "memory", got.GetMemoryLimitInBytes(), 128*mib)
		equal(t, "memory and swap", got.GetMemorySwapLimitInBytes(), 144*mib)
		f.restartServer()
	}
}

func TestStatusHasTheImagesPresentName(t *testing.T) {
	f := newFixture(t)
	config := containerConfig("app")
	config.Image.Image = must(f.images.Find(imageName))(t).ID
	id := must(f.tryCreate(f.runPod("web"), config))(t)
	equal(t, "image", f.status(id).GetImage().GetImage(), imageName)
	f.removeImage()
	equal(t, "image, once removed", f.status(id).GetImage().GetImage(), config.GetImage().GetImage())
}
