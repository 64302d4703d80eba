//go:build e2e

package e2e

import (
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

//go:embed testdata/format1
var storedFiles embed.FS

const (
	storedPod       = "49eccf53007fb7ccb8068c2299e1e52f1e7c9617d9fd9da3e38ff7bdc86dd372"
	storedContainer = "ca755db3dc6d349f488d5b879a6f6d0f7f0efe3d24e8623ec081b7ed02cfd1ab"
	storedImage     = "sha256:b0dc47a42775724539eeba1eba8d59ee114e811e71d8a075f01922e0e526056c"
)

// upOnFormat1 starts a sandbox on the files that testdata/README.md describes.
func upOnFormat1(t *testing.T) *sandbox {
	s := newSandbox(t)
	probe := sandboxIn(t, s.dir, "probe")
	probe.up()
	ranges := func(file string) string {
		var all []string
		for line := range strings.Lines(probe.crib("shell", "--", "cat", file).ok()) {
			all = append(all, strings.Join(strings.Fields(line), ":"))
		}
		return strings.Join(all, ",")
	}
	local := strings.NewReplacer("@DIR@", s.dir, "@IDMAP@", "uids "+ranges("/proc/self/uid_map")+" gids "+ranges("/proc/self/gid_map"))
	files := must(fs.Sub(storedFiles, "testdata/format1"))(t)
	check(t, fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			s.write(path, local.Replace(string(must(fs.ReadFile(files, path))(t))))
		}
		return err
	}))
	s.up()
	return s
}

func stamp(nanoseconds int64) string { return time.Unix(0, nanoseconds).UTC().Format(time.RFC3339Nano) }

func TestStoredRecords(t *testing.T) {
	s := upOnFormat1(t)
	pod := s.podStatus(storedPod)
	m := pod.GetMetadata()
	equal(t, "pod", fmt.Sprintf("%s %s %s %d", m.GetName(), m.GetNamespace(), m.GetUid(), m.GetAttempt()), "stored fixtures uid-1 2")
	equal(t, "pod's state", pod.GetState(), cri.PodSandboxState_SANDBOX_NOTREADY)
	equal(t, "pod created", stamp(pod.GetCreatedAt()), "2026-12-25T14:36:22.025128551Z")
	equal(t, "pod's label", pod.GetLabels()["app"], "stored")
	equal(t, "pod's annotation", pod.GetAnnotations()["note"], "of the pod")

	c := s.containerStatus(storedContainer)
	equal(t, "name", c.GetMetadata().GetName(), "greeter")
	equal(t, "attempt", c.GetMetadata().GetAttempt(), 1)
	equal(t, "state", c.GetState(), cri.ContainerState_CONTAINER_EXITED)
	equal(t, "exit code", c.GetExitCode(), 7)
	equal(t, "created", stamp(c.GetCreatedAt()), "2026-12-25T14:36:22.035355403Z")
	equal(t, "started", stamp(c.GetStartedAt()), "2026-12-25T14:36:22.047955999Z")
	equal(t, "finished", stamp(c.GetFinishedAt()), "2026-12-25T14:36:22.228468187Z")
	equal(t, "image", c.GetImage().GetImage(), "example.com/stored:1")
	equal(t, "image id", c.GetImageId(), storedImage)
	equal(t, "image ref", c.GetImageRef(), storedImage)
	equal(t, "label", c.GetLabels()["role"], "greeter")
	equal(t, "annotation", c.GetAnnotations()["note"], "of the container")
	equal(t, "stop signal", c.GetStopSignal().String(), "SIGNAL_SIGTERM")
	contains(t, s.crictl("inspect", storedContainer).ok(), storedPod, `"containerPath": "/busybox"`, "FROM_IMAGE=kept")
	logs := s.crictl("logs", storedContainer)
	equal(t, "logged stdout", logs.ok(), "kept in a layer")
	contains(t, logs.stderr.String(), "goodbye\n")

	s.removePod(storedPod)
	equal(t, "containers after the pod's removal", s.crictl("ps", "-aq").ok(), "")
}

func TestStoredImage(t *testing.T) {
	s := upOnFormat1(t)
	spec := &cri.ImageSpec{Image: "example.com/stored:1"}
	image := must(s.ImageStatus(s.ctx, &cri.ImageStatusRequest{Image: spec}))(t).GetImage()
	equal(t, "id", image.GetId(), storedImage)
	equal(t, "size", image.GetSize(), 200+8192)

	config := containerConfig("")
	config.Image, config.Command = spec, []string{"/busybox", "sleep", "1000"}
	config.Mounts = []*cri.Mount{{HostPath: must(exec.LookPath("busybox"))(t), ContainerPath: "/busybox", Readonly: true}}
	seen := s.crictl("exec", s.start(config), "/busybox", "sh", "-c", "/busybox cat /greeting; echo $FROM_IMAGE").ok()
	equal(t, "the image's file and variable", seen, "kept in a layer\nkept")
}

func TestStoredTrace(t *testing.T) {
	s := newSandbox(t)
	saved := string(must(storedFiles.ReadFile("testdata/format1/trace.jsonl"))(t))
	path := s.write("trace.jsonl", saved)
	array := func(lines string) string { return "[" + strings.ReplaceAll(strings.TrimSpace(lines), "\n", ",") + "]" }
	keepsFields(t, array(s.crib("trace", "view", path, "-o", "json").ok()), array(saved))
	contains(t, s.crib("trace", "view", path, "-o", "text", "--all").ok(), "RunPodSandbox", "stored/greeter", "SYN_STREAM", `"kept in a layer\n"`)
}

func TestStoredFaults(t *testing.T) {
	s := upOnFormat1(t)
	s.crib("fault", "apply", filepath.Join(s.dir, "faults.yaml")).ok()
	keepsFields(t, s.crib("fault", "list", "-o", "json").ok(), `[
		{"method": "RunPodSandbox", "pod": "web-*", "delay": "3m0s", "after": true, "times": 2},
		{"method": "StartContainer", "container": "app", "error": "Unavailable", "message": "away", "rate": 0.25, "seed": 7},
		{"method": "CreateContainer", "hold": true},
		{"method": "Status", "notReady": "network"},
		{"method": "Exec", "refuse": "websocket"},
		{"method": "PortForward", "throttle": 65536, "cutAfter": 1000000}]`)
}

// keepsFields compares two JSON arrays of objects. A later release may add fields, so it
// ignores those; and it uses none of crib's types, which would drop a lost field on both sides.
func keepsFields(t *testing.T, gotJSON, wantJSON string) {
	t.Helper()
	var got, want []map[string]any
	check(t, json.Unmarshal([]byte(gotJSON), &got))
	check(t, json.Unmarshal([]byte(wantJSON), &want))
	if len(got) != len(want) {
		t.Fatalf("got %d objects, want %d", len(got), len(want))
	}
	for i, object := range want {
		for key, value := range object {
			if !reflect.DeepEqual(got[i][key], value) {
				t.Errorf("%q of object %d: got %v, want %v", key, i+1, got[i][key], value)
			}
		}
	}
}
