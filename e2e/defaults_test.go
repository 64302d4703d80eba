//go:build e2e

package e2e

import (
	"encoding/base64"
	"os"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"google.golang.org/grpc/codes"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// What containerd gives a pod that does not ask, and what it accepts.

func TestProductionDefaults(t *testing.T) {
	s := newSandbox(t)
	start(t, s.command("env", "--ignore-signal", "--block-signal", "crib", "up", "--registry-mirror", "*=http://"+registry)).ok()
	s.pull(busybox)
	for name, test := range map[string]func(*testing.T, *sandbox){
		"signals": testSignalsAreDefault, "sysctls": testSysctlDefaults, "labels": testLabelsAndHandler,
		"files": testPodFiles, "environment": testEnvironment, "stop": testStopSignalIsSentOnce,
		"cgroup namespace": testCgroupNamespace, "groups": testStrictGroups, "image ref": testImageRef,
	} {
		t.Run(name, func(t *testing.T) { test(t, s.in(t)) })
	}
}

func testSignalsAreDefault(t *testing.T, s *sandbox) {
	config := containerConfig("")
	config.Command = []string{"sleep", "1000"} // a shell would ignore some signals itself
	id := s.start(config)
	for _, file := range []string{"/proc/1/status", "/proc/self/status"} {
		reply := must(s.ExecSync(s.ctx, &cri.ExecSyncRequest{ContainerId: id, Cmd: []string{"cat", file}}))(t)
		contains(t, string(reply.GetStdout()), "SigBlk:\t0000000000000000", "SigIgn:\t0000000000000000")
	}
}

func testSysctlDefaults(_ *testing.T, s *sandbox) {
	with := func(sysctls map[string]string) string {
		pod, config := podConfig(), containerConfig(idle)
		pod.Linux.Sysctls = sysctls
		config.Linux.SecurityContext.Capabilities = &cri.Capability{DropCapabilities: []string{"ALL"}}
		if !*singleID {
			config.Linux.SecurityContext.RunAsUser = &cri.Int64Value{Value: 101}
			config.Linux.SecurityContext.RunAsGroup = &cri.Int64Value{Value: 101}
		}
		return s.startIn(s.runPod(pod), config)
	}
	id := with(nil)
	s.sh(id, "httpd -p 80 && workload icmp")
	s.sh(with(map[string]string{"net.ipv4.ping_group_range": "0 2147483647"}), "workload icmp")
	s.shFails(with(map[string]string{"net.ipv4.ping_group_range": "2000000000 2147483647"}), "workload icmp", "denied")

	id = with(map[string]string{"net/ipv4/ping_group_range": "1 0", "net/ipv4/ip_unprivileged_port_start": "81"})
	s.shFails(id, "workload icmp", "denied")
	s.shFails(id, "httpd -p 80", "denied")
	s.sh(id, "httpd -p 81")
}

func testLabelsAndHandler(t *testing.T, s *sandbox) {
	label := &cri.SELinuxOption{Type: "spc_t", Level: "s0-s0:c0.c1023"}
	pod, config := podConfig(), containerConfig(idle)
	pod.Linux.SecurityContext.SelinuxOptions, config.Linux.SecurityContext.SelinuxOptions = label, label
	pod.Linux.SecurityContext.Apparmor = &cri.SecurityProfile{ProfileType: cri.SecurityProfile_RuntimeDefault}
	config.Linux.SecurityContext.Apparmor = pod.Linux.SecurityContext.Apparmor
	pod.Windows, config.Windows = &cri.WindowsPodSandboxConfig{}, &cri.WindowsContainerConfig{}
	podID := must(s.RunPodSandbox(s.ctx, &cri.RunPodSandboxRequest{Config: pod, RuntimeHandler: "runc"}))(t).GetPodSandboxId()
	equal(t, "handler", s.podStatus(podID).GetRuntimeHandler(), "runc")
	contains(t, s.info(s.startIn(podID, config)), "the node has no SELinux", "the node has no AppArmor", "for Windows are left out")

	legacy := containerConfig(idle)
	legacy.Linux.SecurityContext.ApparmorProfile = "runtime/default" //nolint:staticcheck // crictl configs still have it
	contains(t, s.info(s.startIn(podID, legacy)), "the node has no AppArmor")

	label.Level = "high"
	config.Metadata.Attempt++
	wantCode(t, errorOf(s.tryCreate(podID, config)), codes.InvalidArgument, `level "high"`)
}

func testPodFiles(t *testing.T, s *sandbox) {
	pod := podConfig()
	pod.Hostname = ""
	pod.DnsConfig = &cri.DNSConfig{Servers: []string{"10.0.0.10"}, Options: []string{"ndots:2 timeout:1"}}
	id := s.startIn(s.runPod(pod), containerConfig(idle))
	name := must(os.Hostname())(t)
	equal(t, "names", s.sh(id, "echo $(hostname) $HOSTNAME $(cat /etc/hostname)"), name+" "+name+" "+name)
	contains(t, s.sh(id, "cat /etc/hosts"), string(must(os.ReadFile("/etc/hosts"))(t)))
	equal(t, "resolv.conf", s.sh(id, "cat /etc/resolv.conf"), "nameserver 10.0.0.10\noptions ndots:2 timeout:1")

	pod = podConfig()
	pod.DnsConfig = &cri.DNSConfig{Searches: []string{"a.test"}}
	equal(t, "without a server", s.sh(s.startIn(s.runPod(pod), containerConfig(idle)), "cat /etc/resolv.conf"), "search a.test")
}

func testCgroupNamespace(t *testing.T, s *sandbox) {
	const show = "busybox readlink /proc/self/ns/cgroup"
	pod := podConfig()
	pod.Linux.SecurityContext.Privileged = true
	podID, nodes := s.runPod(pod), s.inShell(show)
	for _, privileged := range []bool{false, true} {
		config := containerConfig(idle)
		config.Linux.SecurityContext.Privileged = privileged
		equal(t, "shared with the node", s.sh(s.startIn(podID, config), show) == nodes, privileged)
	}
}

func testStrictGroups(t *testing.T, s *sandbox) {
	groups := func(user *cri.Int64Value) int {
		config := containerConfig(idle)
		config.Linux.SecurityContext.RunAsUser = user
		config.Linux.SecurityContext.SupplementalGroupsPolicy = cri.SupplementalGroupsPolicy_Strict
		return len(s.containerStatus(s.start(config)).GetUser().GetLinux().GetSupplementalGroups())
	}
	equal(t, "groups of the default user", groups(nil), 0)
	equal(t, "groups of uid 0", groups(&cri.Int64Value{}), 1)
}

func testImageRef(t *testing.T, s *sandbox) {
	id := s.start(containerConfig(idle))
	status := s.containerStatus(id)
	contains(t, status.GetImageRef(), "busybox@sha256:")
	list := must(s.ListContainers(s.ctx, &cri.ListContainersRequest{Filter: &cri.ContainerFilter{Id: id}}))(t)
	equal(t, "in a list", list.GetContainers()[0].GetImageRef(), status.GetImageId())
}

func testEnvironment(t *testing.T, s *sandbox) {
	const binary = "\xff\xfe caf\xe9 \xc3"
	odd := v1.Config{Env: []string{"PATH=/bin", "A=image", "HOSTNAME", "HOME="}, StopSignal: "SIGNONE"}
	config := containerConfig("")
	config.Image.Image, config.Command = s.pull(push(t, must(mutate.Config(derive(t), odd))(t))), []string{"sleep", "1000"}
	config.Envs = []*cri.KeyValue{
		{Key: "A", Value: []byte(binary)}, {Key: "B", Value: []byte(binary)}, {Key: "B", Value: []byte("text")},
	}
	trace := s.tracing("--method", "CreateContainer", "--secrets", "-o", "json")
	id := must(s.tryCreate(s.runPod(podConfig()), config))(t)
	trace.stdout.await(t, base64.StdEncoding.EncodeToString([]byte(binary)))
	s.crib("restart").ok() // so the value comes from the record
	eventually(t, "the server", func() bool { return errorOf(s.Version(s.ctx, &cri.VersionRequest{})) == nil })
	check(t, s.tryStart(id))
	want := strings.Join([]string{"PATH=/bin", "A=" + binary, "HOME=/root", "B=text", ""}, "\x00")
	equal(t, "environment", s.sh(id, "cat /proc/1/environ"), want)
	equal(t, "in an exec", s.sh(id, `echo "$A"`), binary)
	contains(t, s.info(id), "SIGNONE")
	equal(t, "stop signal", s.containerStatus(id).GetStopSignal(), cri.Signal_SIGNAL_SIGTERM)
}

func testStopSignalIsSentOnce(t *testing.T, s *sandbox) {
	id := s.start(containerConfig("trap 'echo signal' TERM; echo ready; while :; do sleep 1000 & wait; done"))
	s.awaitLog(id, "ready")
	first := s.crictl("stop", "--timeout", "1000", id)
	s.awaitLog(id, "signal")
	s.stop(id, 1)
	first.ok()
	equal(t, "signals", strings.Count(s.rawLog(id), "signal"), 1)
}
