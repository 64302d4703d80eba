package cri

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"google.golang.org/protobuf/proto"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/internal/cause"
	"crib/internal/record"
	"crib/sandbox/api"
)

func TestServerRestartChangesNothing(t *testing.T) {
	f := newFixture(t)
	pod, stoppedPod := f.runPod("web"), f.runPod("stopped")
	idle, app := f.create(pod, "idle"), f.run(pod, "app")
	done := f.run(stoppedPod, "done")
	ok(t, f.stopSandbox(stoppedPod))
	statuses := func() []proto.Message {
		return []proto.Message{f.podStatus(pod), f.podStatus(stoppedPod), f.status(idle), f.status(app), f.status(done)}
	}
	before := statuses()

	f.restartServer()
	for i, after := range statuses() {
		if !proto.Equal(after, before[i]) {
			t.Errorf("got %v, want %v", after, before[i])
		}
	}
	wantKind(t, errorOf(f.tryRunPod(podConfig("web"))), cause.Exists)
	wantKind(t, errorOf(f.tryCreate(pod, containerConfig("app"))), cause.Exists)

	events := f.subscribe()
	ok(t, f.start(idle))
	f.fake.exit(app, 0)
	events.want(idle, started)
	events.want(app, stopped)
}

func TestExitWhileTheServerIsDown(t *testing.T) {
	f := newFixture(t)
	id := f.run(f.runPod("web"), "app")
	f.killServer()
	f.fake.exit(id, 3)
	ok(t, f.open())
	f.wantExit(id, 3, "Error")
}

func TestNewNodeAfterACrash(t *testing.T) {
	f := newFixture(t)
	pod := f.runPod("web")
	idle, app := f.create(pod, "idle"), f.run(pod, "app")
	done, torn := f.run(pod, "done"), f.run(pod, "torn")
	f.fake.exit(done, 3)
	f.fake.exit(torn, 3)
	ok(t, os.Truncate(f.layout.ContainerStatus(torn), 10))
	startedAt := f.status(app).GetStartedAt()

	f.crashNode()
	equal(t, "pod", f.podStatus(pod).GetState(), notReady)
	f.wantExit(done, 3, "Error")
	for _, id := range []string{idle, app, torn} {
		f.wantExit(id, exitCodeUnknown, "Unknown")
		equal(t, "finish time", f.status(id).GetFinishedAt(), f.fake.info.StartedAt.UnixNano())
	}
	equal(t, "start time", f.status(app).GetStartedAt(), startedAt)
	equal(t, "start time of one that never ran", f.status(idle).GetStartedAt(), 0)

	ok(t, f.removeSandbox(pod))
	f.wantOnly()
}

func TestContainersHoldLayersAcrossARestart(t *testing.T) {
	f := newFixture(t)
	id := f.create(f.runPod("web"), "app")
	f.removeImage()
	f.restartServer()
	equal(t, "layers", f.layersOnDisk(), 1)
	ok(t, f.remove(id))
	equal(t, "layers", f.layersOnDisk(), 0)
}

func TestDamagedRecordsAreDiscarded(t *testing.T) {
	for name, damage := range map[string]func(path string) error{
		"missing": os.Remove,
		"empty":   func(path string) error { return os.Truncate(path, 0) },
		"torn":    func(path string) error { return os.Truncate(path, 40) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			pod, damagedPod := f.runPod("web"), f.runPod("damaged")
			app, damaged := f.run(pod, "app"), f.run(pod, "damaged")
			ok(t, damage(recordFile(f.layout.Pod(damagedPod))))
			ok(t, damage(recordFile(f.layout.Container(damaged))))
			f.restartServer()
			f.wantOnly(pod, app, f.runPod("damaged"), f.create(pod, "damaged"))
		})
	}
}

func TestFailedUndoIsFinishedAtTheNextOpen(t *testing.T) {
	f := newFixture(t)
	config := podConfig("web")
	config.Hostname = "a b"
	failNext(f.fake, api.StopPod)
	err := errorOf(f.tryRunPod(config))
	equal(t, "both errors are reported", errors.Is(err, cause.Invalid) && errors.Is(err, cause.Exhausted), true)
	equal(t, "pods left in the node", len(f.fake.ids()), 1)

	f.restartServer()
	f.wantOnly()
}

func TestNewerRecordIsRefusedAndKept(t *testing.T) {
	f := newFixture(t)
	pod := f.runPod("web")
	id := f.run(pod, "app")
	newer := fmt.Appendf(nil, `{"version": %d, "record": {}}`, record.Version+1)
	for _, path := range []string{recordFile(f.layout.Pod(pod)), recordFile(f.layout.Container(id))} {
		original := must(os.ReadFile(path))(t)
		ok(t, os.WriteFile(path, newer, 0o600))
		f.killServer()
		if err := f.open(); !errors.Is(err, record.ErrNewer) {
			t.Fatalf("got %v, want %v", err, record.ErrNewer)
		}
		equal(t, "the record", string(must(os.ReadFile(path))(t)), string(newer))
		ok(t, os.WriteFile(path, original, 0o600))
	}
	f.restartServer()
	f.wantOnly(pod, id)
	equal(t, "state", f.status(id).GetState(), stateRunning)
}

// A later release may add fields without a new format version.
func TestRecordWithUnknownFieldsIsRead(t *testing.T) {
	f := newFixture(t)
	ok(t, os.Mkdir(f.layout.Pod("abc"), 0o700))
	ok(t, os.WriteFile(recordFile(f.layout.Pod("abc")), []byte(`{"version": 1, "record": {
		"id": "abc", "createdAt": "2026-01-02T03:04:05Z", "later": 1,
		"config": {"metadata": {"name": "web"}, "later": 1}
	}}`), 0o600))
	f.restartServer()
	status := f.podStatus("abc")
	equal(t, "metadata", proto.Equal(status.GetMetadata(), &cri.PodSandboxMetadata{Name: "web"}), true)
	equal(t, "creation time", status.GetCreatedAt(), 1767323045e9)
}
