//go:build e2e

package differential

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// A trait is one way in which a config departs from the plainest that a kubelet sends.
// The table in docs/cri.md names traits in its column "When".
type trait[D any] struct {
	percent int // of the configs that have it
	name    string
	apply   func(*D)
}

func draw[D any](s *sequence, all []trait[D]) (drawn []trait[D]) {
	for _, t := range all {
		if s.chance(t.percent) {
			drawn = append(drawn, t)
		}
	}
	return drawn
}

func namesOf[D any](traits []trait[D]) (names []string) {
	for _, t := range traits {
		names = append(names, t.name)
	}
	return names
}

const tools = "gcr.io/k8s-staging-cri-tools/test-image-"

const removableImage = tools + "user-uid-group"

var images = []string{"busybox", removableImage, tools + "user-username", tools + "predefined-group"}

type podDraft struct {
	*cri.RunPodSandboxRequest
	security *cri.LinuxSandboxSecurityContext
	modes    *cri.NamespaceOption
	sysctls  map[string]string
	freePort int32
}

func newPodDraft(r *side, name string, serial int) *podDraft {
	d := &podDraft{modes: &cri.NamespaceOption{Pid: cri.NamespaceMode_CONTAINER}, sysctls: map[string]string{}, freePort: int32(20000 + serial)}
	d.security = &cri.LinuxSandboxSecurityContext{NamespaceOptions: d.modes}
	d.RunPodSandboxRequest = &cri.RunPodSandboxRequest{Config: &cri.PodSandboxConfig{
		Metadata: &cri.PodSandboxMetadata{Name: name, Namespace: "test", Uid: name},
		Hostname: name, LogDirectory: r.dir + "/logs",
		DnsConfig: &cri.DNSConfig{Servers: []string{"10.96.0.10"}},
		Linux:     &cri.LinuxPodSandboxConfig{SecurityContext: d.security, Sysctls: d.sysctls},
	}}
	return d
}

var podTraits = []trait[podDraft]{
	{50, "pod labels", func(d *podDraft) {
		d.Config.Labels, d.Config.Annotations = map[string]string{"tier": "web"}, map[string]string{"note": "é"}
	}},
	{10, "second attempt", func(d *podDraft) { d.Config.Metadata.Attempt = 1 }},
	{25, "host network", func(d *podDraft) { d.modes.Network, d.Config.Hostname = cri.NamespaceMode_NODE, "" }},
	{10, "host IPC", func(d *podDraft) { d.modes.Ipc = cri.NamespaceMode_NODE }},
	{15, "shared PIDs", func(d *podDraft) { d.modes.Pid = cri.NamespaceMode_POD }},
	{8, "host PIDs", func(d *podDraft) { d.modes.Pid = cri.NamespaceMode_NODE }},
	{30, "privileged pod", func(d *podDraft) { d.security.Privileged = true }},
	{10, "pod user", func(d *podDraft) { d.security.RunAsUser, d.security.RunAsGroup = id(1000), id(1000) }},
	{5, "pod SELinux", func(d *podDraft) { d.security.SelinuxOptions = &cri.SELinuxOption{Type: "spc_t"} }},
	{4, "no hostname", func(d *podDraft) { d.Config.Hostname = "" }},
	{2, "hostname in the host network", func(d *podDraft) { d.modes.Network, d.Config.Hostname = cri.NamespaceMode_NODE, "web" }},
	{4, "no DNS config", func(d *podDraft) { d.Config.DnsConfig = nil }},
	{4, "no DNS server", func(d *podDraft) { d.Config.DnsConfig = &cri.DNSConfig{Searches: []string{"a.test"}} }},
	{25, "DNS options", func(d *podDraft) {
		d.Config.DnsConfig = &cri.DNSConfig{Servers: []string{"10.96.0.10", "fd00::a"}, Searches: []string{"a.test", "b.test"}, Options: []string{"ndots:5", "edns0"}}
	}},
	{15, "container port", func(d *podDraft) { d.Config.PortMappings = []*cri.PortMapping{{ContainerPort: 80}} }},
	{4, "host port", func(d *podDraft) {
		d.Config.PortMappings = []*cri.PortMapping{{ContainerPort: 80, HostPort: d.freePort}}
	}},
	{10, "net sysctl", func(d *podDraft) { d.sysctls["net.ipv4.ip_local_port_range"] = "2000 3000" }},
	{6, "low ports sysctl", func(d *podDraft) { d.sysctls["net.ipv4.ip_unprivileged_port_start"] = "500" }},
	{4, "sysctl with slashes", func(d *podDraft) { d.sysctls["net/core/somaxconn"] = "99" }},
	{10, "IPC sysctl", func(d *podDraft) { d.sysctls["kernel.shm_rmid_forced"] = "1" }},
	{2, "unknown sysctl", func(d *podDraft) { d.sysctls["net.ipv4.no_such"] = "1" }},
	{2, "bad sysctl value", func(d *podDraft) { d.sysctls["kernel.msgmax"] = "many" }},
	{3, "user namespace", func(d *podDraft) {
		ids := []*cri.IDMapping{{HostId: 1, Length: 65536}}
		d.modes.UsernsOptions = &cri.UserNamespace{Mode: cri.NamespaceMode_POD, Uids: ids, Gids: ids}
	}},
	{2, "unknown handler", func(d *podDraft) { d.RuntimeHandler = "kata" }},
	{2, "no pod metadata", func(d *podDraft) { d.Config.Metadata = nil }},
}

func id(n int64) *cri.Int64Value { return &cri.Int64Value{Value: n} }

type containerDraft struct {
	*cri.ContainerConfig
	spec
	side      *side
	podConfig *cri.PodSandboxConfig
	other     *container // some earlier one, or nil
	security  *cri.LinuxContainerSecurityContext
}

// idle waits for a signal. It reads from a FIFO, because a child process would outlive it in a shared PID namespace.
const idle = "read _ <>/probe/never"

// script runs the probe between two commands. Its exit code tells which signal stopped it.
func script(before, after string) []string {
	return []string{"/bin/sh", "-c", "trap 'exit 15' TERM; trap 'exit 10' USR1; " + before + "; . /probe/probe.sh; " + after}
}

func newContainerDraft(r *side, p *pod, name, logName string, other *container) *containerDraft {
	d := &containerDraft{side: r, other: other, podConfig: newPodDraft(r, "absent", 0).Config}
	if p != nil {
		d.podConfig = p.configs[r]
	}
	d.security = &cri.LinuxContainerSecurityContext{
		NamespaceOptions: proto.CloneOf(d.podConfig.GetLinux().GetSecurityContext().GetNamespaceOptions()),
		Seccomp:          &cri.SecurityProfile{ProfileType: cri.SecurityProfile_Unconfined},
		MaskedPaths:      strings.Fields("/proc/acpi /proc/kcore /proc/keys /proc/timer_list /proc/scsi /sys/firmware"),
		ReadonlyPaths:    strings.Fields("/proc/bus /proc/fs /proc/irq /proc/sys /proc/sysrq-trigger"),
	}
	d.ContainerConfig = &cri.ContainerConfig{
		Metadata: &cri.ContainerMetadata{Name: name}, Image: &cri.ImageSpec{Image: images[0]},
		Command: script(":", idle), LogPath: logName + ".log",
		Linux: &cri.LinuxContainerConfig{SecurityContext: d.security, Resources: &cri.LinuxContainerResources{OomScoreAdj: 1000}},
	}
	d.mount("probe", "/probe").Readonly = true
	return d
}

func (d *containerDraft) finish() spec {
	d.logPath = "/logs/" + d.LogPath
	d.ownPIDs = d.security.NamespaceOptions.Pid == cri.NamespaceMode_CONTAINER
	return d.spec
}

func (d *containerDraft) mount(source, target string) *cri.Mount {
	m := &cri.Mount{HostPath: d.side.dir + "/" + source, ContainerPath: target}
	d.Mounts = append(d.Mounts, m)
	return m
}

func (d *containerDraft) setEnv(pairs ...string) {
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		d.Envs = append(d.Envs, &cri.KeyValue{Key: key, Value: []byte(value)})
	}
}

func (d *containerDraft) setCapabilities(add, drop string) {
	d.security.Capabilities = &cri.Capability{AddCapabilities: strings.Fields(add), DropCapabilities: strings.Fields(drop)}
}

func exitWith(code int) func(*containerDraft) {
	return func(d *containerDraft) { d.Command, d.exits = script(":", fmt.Sprint("exit ", code)), true }
}
