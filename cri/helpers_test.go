package cri

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"testing"
	"testing/fstest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/internal/cause"
	"crib/internal/nstest"
	"crib/internal/rpc"
	"crib/sandbox/api"
	"crib/sandbox/layout"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	nstest.Main(m) // the image store unpacks files that belong to root
}

const (
	imageName  = "example.test/empty:latest"
	podAddress = "10.88.0.2"
	timeout    = 30 * time.Second // only turns a hang into a failure

	ready, notReady = cri.PodSandboxState_SANDBOX_READY, cri.PodSandboxState_SANDBOX_NOTREADY

	stateCreated = cri.ContainerState_CONTAINER_CREATED
	stateRunning = cri.ContainerState_CONTAINER_RUNNING
	stateExited  = cri.ContainerState_CONTAINER_EXITED
)

// fixture is a Runtime on a fake node, with one image.
type fixture struct {
	*Runtime
	t          *testing.T
	ctx        context.Context
	layout     layout.Layout
	fake       *fakeNode
	killServer context.CancelFunc
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, ctx: t.Context(), layout: layout.Layout{Run: t.TempDir(), Data: t.TempDir()}}
	f.fake = startFakeNode(t, api.Config{
		Layout: f.layout,
		IDs:    api.IDs{Mode: api.SingleID, UIDs: 1, GIDs: 1},
		Cgroup: api.Cgroup{Dir: "/fake", Controllers: []string{"cpu", "memory"}},
	})
	ok(t, f.open())

	layer := make([]byte, 1024) // an empty tar
	config := fmt.Appendf(nil, `{"os": "linux", "architecture": %q, "rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}}`,
		runtime.GOARCH, sha256.Sum256(layer))
	manifest := fmt.Appendf(nil, `[{"Config": "config.json", "RepoTags": [%q], "Layers": ["layer.tar"]}]`, imageName)
	must(f.images.Load(f.ctx, fstest.MapFS{"manifest.json": {Data: manifest}, "config.json": {Data: config}, "layer.tar": {Data: layer}}))(t)
	return f
}

func (f *fixture) open() (err error) {
	ctx, cancel := context.WithCancel(f.ctx)
	f.killServer = cancel
	f.Runtime, _, err = Open(ctx, rpc.NewClient(f.fake.socket))
	return err
}

// restartServer replaces the Runtime, while the node lives on.
func (f *fixture) restartServer() {
	f.t.Helper()
	f.killServer()
	ok(f.t, f.open())
}

// crashNode replaces the node too, so that only the files are left.
func (f *fixture) crashNode() {
	f.t.Helper()
	f.fake.server.Close()
	f.fake = startFakeNode(f.t, f.fake.info.Config)
	f.restartServer()
}

func podConfig(name string) *cri.PodSandboxConfig {
	return &cri.PodSandboxConfig{
		Metadata:  &cri.PodSandboxMetadata{Name: name, Namespace: "test", Uid: name},
		DnsConfig: &cri.DNSConfig{Servers: []string{"10.88.0.1"}},
	}
}

func containerConfig(name string) *cri.ContainerConfig {
	return &cri.ContainerConfig{
		Metadata: &cri.ContainerMetadata{Name: name}, Image: &cri.ImageSpec{Image: imageName}, Command: []string{"app"},
	}
}

func (f *fixture) tryRunPod(config *cri.PodSandboxConfig) (string, error) {
	reply, err := f.RunPodSandbox(f.ctx, &cri.RunPodSandboxRequest{Config: config})
	return reply.GetPodSandboxId(), err
}

func (f *fixture) tryCreate(pod string, config *cri.ContainerConfig) (string, error) {
	reply, err := f.CreateContainer(f.ctx, &cri.CreateContainerRequest{PodSandboxId: pod, Config: config})
	return reply.GetContainerId(), err
}

func (f *fixture) runPod(name string) string {
	f.t.Helper()
	return must(f.tryRunPod(podConfig(name)))(f.t)
}

func (f *fixture) create(pod, name string) string {
	f.t.Helper()
	return must(f.tryCreate(pod, containerConfig(name)))(f.t)
}

// run creates a container, and starts it.
func (f *fixture) run(pod, name string) string {
	f.t.Helper()
	id := f.create(pod, name)
	ok(f.t, f.start(id))
	return id
}

func (f *fixture) start(id string) error {
	return errorOf(f.StartContainer(f.ctx, &cri.StartContainerRequest{ContainerId: id}))
}

func (f *fixture) stop(id string) error {
	return errorOf(f.StopContainer(f.ctx, &cri.StopContainerRequest{ContainerId: id}))
}

func (f *fixture) remove(id string) error {
	return errorOf(f.RemoveContainer(f.ctx, &cri.RemoveContainerRequest{ContainerId: id}))
}

func (f *fixture) update(id string, changes *cri.LinuxContainerResources) error {
	return errorOf(f.UpdateContainerResources(f.ctx, &cri.UpdateContainerResourcesRequest{ContainerId: id, Linux: changes}))
}

func (f *fixture) stopSandbox(id string) error {
	return errorOf(f.StopPodSandbox(f.ctx, &cri.StopPodSandboxRequest{PodSandboxId: id}))
}

func (f *fixture) removeSandbox(id string) error {
	return errorOf(f.RemovePodSandbox(f.ctx, &cri.RemovePodSandboxRequest{PodSandboxId: id}))
}

func (f *fixture) podStatus(id string) *cri.PodSandboxStatus {
	f.t.Helper()
	return must(f.PodSandboxStatus(f.ctx, &cri.PodSandboxStatusRequest{PodSandboxId: id}))(f.t).GetStatus()
}

func (f *fixture) status(id string) *cri.ContainerStatus {
	f.t.Helper()
	return must(f.ContainerStatus(f.ctx, &cri.ContainerStatusRequest{ContainerId: id}))(f.t).GetStatus()
}

func (f *fixture) wantExit(id string, code int32, reason string) {
	f.t.Helper()
	status := f.status(id)
	equal(f.t, "state", status.GetState(), stateExited)
	equal(f.t, "exit code", status.GetExitCode(), code)
	equal(f.t, "reason", status.GetReason(), reason)
}

// listed returns the ids of the pods and containers together, sorted.
func (f *fixture) listed() (ids []string) {
	for _, p := range must(f.ListPodSandbox(f.ctx, nil))(f.t).GetItems() {
		ids = append(ids, p.GetId())
	}
	for _, c := range must(f.ListContainers(f.ctx, nil))(f.t).GetContainers() {
		ids = append(ids, c.GetId())
	}
	return sorted(ids)
}

// onDisk is as listed, for the ids that have a folder.
func (f *fixture) onDisk() (ids []string) {
	for _, dir := range []string{f.layout.Pods(), f.layout.Containers()} {
		for _, entry := range must(os.ReadDir(dir))(f.t) {
			ids = append(ids, entry.Name())
		}
	}
	return sorted(ids)
}

// wantOnly checks that the server, the disk and the node have these pods and containers, and no others.
func (f *fixture) wantOnly(ids ...string) {
	f.t.Helper()
	equal(f.t, "listed", f.listed(), sorted(ids))
	equal(f.t, "on disk", f.onDisk(), sorted(ids))
	equal(f.t, "in the node", f.fake.ids(), sorted(ids))
}

// removeImage leaves the image's layer on disk only if a container holds it.
func (f *fixture) removeImage() { ok(f.t, f.images.Remove(imageName)) }

func (f *fixture) layersOnDisk() int {
	return len(must(os.ReadDir(filepath.Dir(f.images.LayerDir("any"))))(f.t))
}

// eventStream is the server's end of a GetContainerEvents call. Send blocks until the test takes the event.
type eventStream struct {
	grpc.ServerStream
	t          *testing.T
	ctx        context.Context
	subscribed chan struct{}
	events     chan *cri.ContainerEventResponse
	ended      chan error
}

func (f *fixture) subscribe() *eventStream {
	s := &eventStream{
		t: f.t, ctx: f.ctx,
		subscribed: make(chan struct{}), events: make(chan *cri.ContainerEventResponse), ended: make(chan error, 1),
	}
	go func() { s.ended <- f.GetContainerEvents(nil, s) }()
	receive(f.t, s.subscribed)
	return s
}

func (s *eventStream) Context() context.Context { return s.ctx }

func (s *eventStream) SendHeader(metadata.MD) error {
	close(s.subscribed)
	return nil
}

func (s *eventStream) Send(event *cri.ContainerEventResponse) error {
	select {
	case s.events <- event:
		return nil
	case <-s.ctx.Done():
		return s.ctx.Err()
	}
}

// want checks that the next events are about id, and of these kinds. It returns the last.
func (s *eventStream) want(id string, kinds ...cri.ContainerEventType) (event *cri.ContainerEventResponse) {
	s.t.Helper()
	for _, kind := range kinds {
		event = receive(s.t, s.events)
		equal(s.t, "event", fmt.Sprint(event.GetContainerEventType(), " ", event.GetContainerId()), fmt.Sprint(kind, " ", id))
	}
	return event
}

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(timeout):
		t.Fatalf("nothing arrived in %v", timeout)
	}
	return value
}

func sorted(ids []string) []string { return slices.Sorted(slices.Values(ids)) }

func errorOf[T any](_ T, err error) error { return err }

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		ok(t, err)
		return value
	}
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// wantKind checks the kind that becomes the call's gRPC code. An empty one means success.
func wantKind(t *testing.T, err error, want cause.Kind) {
	t.Helper()
	if want == "" {
		ok(t, err)
	} else if err == nil || cause.Of(err) != want {
		t.Fatalf("got the error %v, want one of the kind %q", err, want)
	}
}
