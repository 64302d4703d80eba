//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// assertNoPods checks that nothing of any pod is left: no record, mount, process or link.
func (s *sandbox) assertNoPods() {
	t := s.t
	t.Helper()
	report := s.status()
	equal(t, "pods", s.crictl("pods", "-q").ok(), "")
	equal(t, "containers", s.crictl("ps", "-aq").ok(), "")
	for _, dir := range []string{"pods", "containers"} {
		equal(t, "folders in "+dir, len(must(os.ReadDir(filepath.Join(report.DataDir, dir)))(t)), 0)
	}
	equal(t, "mounts", s.crib("shell", "--", "sh", "-c", "grep -E 'crib-node/(pods|containers)' /proc/self/mountinfo || true").ok(), "")
	processes := slices.DeleteFunc(descendants(report.PIDs.Node), func(pid int) bool { return programOf(pid) == "crib-machine" })
	equal(t, "processes under the node", len(processes), 1)
	eventually(t, "the pods' links to go", func() bool {
		return !strings.Contains(s.crib("shell", "--", "cat", "/proc/net/route").ok(), "FFFFFFFF")
	})
}

func TestBadPods(t *testing.T) {
	s := up(t)
	for message, edit := range map[string]func(*cri.PodSandboxConfig){
		"metadata.name": func(c *cri.PodSandboxConfig) { c.Metadata = nil },
		"log_directory": func(c *cri.PodSandboxConfig) { c.LogDirectory = "logs" },
		"64 bytes":      func(c *cri.PodSandboxConfig) { c.Hostname = strings.Repeat("x", 65) },
		"single word":   func(c *cri.PodSandboxConfig) { c.Hostname = "a\n1.2.3.4 b" },
		"1 to 65535": func(c *cri.PodSandboxConfig) {
			c.PortMappings = []*cri.PortMapping{{HostPort: 70000, ContainerPort: 1}}
		},
		"whole machine": func(c *cri.PodSandboxConfig) { c.Linux.Sysctls = map[string]string{"vm.swappiness": "1"} },
		"no such file":  func(c *cri.PodSandboxConfig) { c.Linux.Sysctls = map[string]string{"net.ipv4.nonsense": "1"} },
	} {
		config := podConfig()
		edit(config)
		wantCode(t, errorOf(s.RunPodSandbox(s.ctx, &cri.RunPodSandboxRequest{Config: config})), codes.InvalidArgument, message)
	}
	wantCode(t, errorOf(s.RunPodSandbox(s.ctx, &cri.RunPodSandboxRequest{Config: podConfig(), RuntimeHandler: "kata"})), codes.InvalidArgument, "kata")
	s.assertNoPods()
}

func TestBadContainers(t *testing.T) {
	s := up(t)
	pod := s.runPod(podConfig())
	for _, bad := range []struct {
		code    codes.Code
		message string
		edit    func(*cri.ContainerConfig)
	}{
		{codes.InvalidArgument, "metadata.name", func(c *cri.ContainerConfig) { c.Metadata = nil }},
		{codes.InvalidArgument, "image.image", func(c *cri.ContainerConfig) { c.Image = nil }},
		{codes.NotFound, "pull it first", func(c *cri.ContainerConfig) { c.Image.Image = "absent" }},
		{codes.InvalidArgument, "empty", func(c *cri.ContainerConfig) { c.Command = []string{""} }},
		{codes.InvalidArgument, "cannot name", func(c *cri.ContainerConfig) { c.Envs = []*cri.KeyValue{{Value: []byte("1")}} }},
		{codes.InvalidArgument, "NUL byte", func(c *cri.ContainerConfig) { c.Envs = []*cri.KeyValue{{Key: "A", Value: []byte{0}}} }},
		{codes.InvalidArgument, "not an absolute path", func(c *cri.ContainerConfig) { c.Mounts[0].HostPath = "absent" }},
		{codes.InvalidArgument, "container_path", func(c *cri.ContainerConfig) { c.Mounts[0].ContainerPath = "" }},
		{codes.InvalidArgument, "stranger", func(c *cri.ContainerConfig) { c.Linux.SecurityContext.RunAsUsername = "stranger" }},
	} {
		config := containerConfig(idle)
		bad.edit(config)
		wantCode(t, errorOf(s.tryCreate(pod, config)), bad.code, bad.message)
	}
	equal(t, "containers", s.crictl("ps", "-aq").ok(), "")

	for message, edit := range map[string]func(*cri.ContainerConfig){
		`"absent": executable file not found`: func(c *cri.ContainerConfig) { c.Command = []string{"absent"} },
		"permission denied":                   func(c *cri.ContainerConfig) { c.Command = []string{"/etc/passwd"} },
		"working directory":                   func(c *cri.ContainerConfig) { c.WorkingDir = "/etc/passwd" },
		"the image has a directory there":     func(c *cri.ContainerConfig) { c.Mounts[0].ContainerPath = "/var" },
	} {
		config := containerConfig(idle)
		edit(config)
		id := must(s.tryCreate(pod, config))(t)
		wantCode(t, s.tryStart(id), codes.InvalidArgument, message)
		failed := s.containerStatus(id)
		equal(t, "reason", failed.GetReason(), "StartError")
		contains(t, failed.GetMessage(), message)
		wantCode(t, s.tryStart(id), codes.FailedPrecondition, "has exited")
		wantCode(t, errorOf(s.Exec(s.ctx, &cri.ExecRequest{ContainerId: id, Cmd: []string{"true"}, Stdout: true})), codes.FailedPrecondition, "has exited")
	}

	id := s.startIn(pod, containerConfig(idle))
	wantCode(t, errorOf(s.ExecSync(s.ctx, &cri.ExecSyncRequest{ContainerId: id, Cmd: []string{"absent"}})), codes.InvalidArgument, "absent", "not found")
	wantCode(t, errorOf(s.Exec(s.ctx, &cri.ExecRequest{ContainerId: id, Cmd: []string{"true"}})), codes.InvalidArgument)
	wantCode(t, errorOf(s.Attach(s.ctx, &cri.AttachRequest{ContainerId: id, Stdin: true})), codes.InvalidArgument, "has no stdin")
	s.removePod(pod)
	s.assertNoPods()
}

func TestUnknownIDs(t *testing.T) {
	s := up(t)
	for _, err := range []error{
		errorOf(s.PodSandboxStatus(s.ctx, &cri.PodSandboxStatusRequest{PodSandboxId: "nope"})),
		errorOf(s.PortForward(s.ctx, &cri.PortForwardRequest{PodSandboxId: "nope"})),
		errorOf(s.tryCreate("nope", containerConfig(idle))),
		s.tryStart("nope"),
		errorOf(s.ContainerStatus(s.ctx, &cri.ContainerStatusRequest{ContainerId: "nope"})),
		errorOf(s.ExecSync(s.ctx, &cri.ExecSyncRequest{ContainerId: "nope", Cmd: []string{"true"}})),
		errorOf(s.Attach(s.ctx, &cri.AttachRequest{ContainerId: "nope", Stdout: true})),
	} {
		wantCode(t, err, codes.NotFound, `"nope" not found`)
	}
	s.stop("nope", 0)
	s.removePod("nope")
}

// An empty message is every request with all its parts left out.
func TestEmptyRequests(t *testing.T) {
	s := up(t)
	pod := s.runPod(podConfig())
	for service, methods := range map[string][]grpc.MethodDesc{
		cri.RuntimeService_ServiceDesc.ServiceName: cri.RuntimeService_ServiceDesc.Methods,
		cri.ImageService_ServiceDesc.ServiceName:   cri.ImageService_ServiceDesc.Methods,
	} {
		for _, method := range methods {
			err := s.Invoke(s.ctx, "/"+service+"/"+method.MethodName, &emptypb.Empty{}, &emptypb.Empty{})
			if code := status.Code(err); code != codes.OK && code != codes.InvalidArgument && code != codes.Unimplemented {
				t.Errorf("%s: %v", method.MethodName, err)
			}
		}
	}
	equal(t, "a bystander", s.podStatus(pod).GetState(), cri.PodSandboxState_SANDBOX_READY)
}
