package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

type pod struct {
	id, container string
	config        *cri.PodSandboxConfig
}

func (t *turn) busybox() *cri.ImageSpec {
	return &cri.ImageSpec{Image: t.registry + "/library/busybox:latest"}
}

// warmUp starts the runtime and a first pod, so that later timings exclude the image pull and the bridge's set-up.
func (t *turn) warmUp(command ...string) pod {
	t.up()
	t.pullImage(t.busybox())
	return t.startPod(command...)
}

func (t *turn) pullImage(image *cri.ImageSpec) {
	must(t.images.PullImage(t.ctx, &cri.PullImageRequest{Image: image}))
	if isEndpoint(t.runtime) {
		t.addCleanup(func() {
			must(t.images.RemoveImage(context.WithoutCancel(t.ctx), &cri.RemoveImageRequest{Image: image}))
		})
	}
}

var (
	sleep      = []string{"sleep", "3600"}
	namespaces = &cri.NamespaceOption{Pid: cri.NamespaceMode_CONTAINER}
)

// startPod sends what a kubelet would for a pod of one container with no settings.
func (t *turn) startPod(command ...string) pod {
	t.podCount++
	name := fmt.Sprintf("%s-%d", filepath.Base(t.home), t.podCount)
	p := pod{config: &cri.PodSandboxConfig{
		Metadata:     &cri.PodSandboxMetadata{Name: name, Namespace: "bench", Uid: name},
		Hostname:     name,
		LogDirectory: filepath.Join(t.home, name),
		Labels: map[string]string{
			"io.kubernetes.pod.name": name, "io.kubernetes.pod.namespace": "bench", "io.kubernetes.pod.uid": name,
		},
		Linux: &cri.LinuxPodSandboxConfig{
			SecurityContext: &cri.LinuxSandboxSecurityContext{NamespaceOptions: namespaces},
		},
	}}
	check(os.Mkdir(p.config.GetLogDirectory(), 0o755))
	p.id = must(t.RunPodSandbox(t.ctx, &cri.RunPodSandboxRequest{Config: p.config})).GetPodSandboxId()
	if isEndpoint(t.runtime) { // a runtime that the benchmark started is killed with all its pods
		t.addCleanup(func() {
			must(t.RemovePodSandbox(context.WithoutCancel(t.ctx), &cri.RemovePodSandboxRequest{PodSandboxId: p.id}))
		})
	}
	p.container = t.createContainer(p, "main", command...)
	must(t.StartContainer(t.ctx, &cri.StartContainerRequest{ContainerId: p.container}))
	return p
}

func (t *turn) createContainer(p pod, name string, command ...string) string {
	config := &cri.ContainerConfig{
		Metadata: &cri.ContainerMetadata{Name: name},
		Image:    t.busybox(),
		Command:  command,
		Labels:   p.config.GetLabels(),
		LogPath:  name + ".log",
		Mounts:   []*cri.Mount{{HostPath: filepath.Join(binDir, "load"), ContainerPath: "/load", Readonly: true}},
		Linux: &cri.LinuxContainerConfig{
			Resources: &cri.LinuxContainerResources{CpuShares: 2, OomScoreAdj: 1000},
			SecurityContext: &cri.LinuxContainerSecurityContext{
				NamespaceOptions: namespaces,
				Seccomp:          &cri.SecurityProfile{ProfileType: cri.SecurityProfile_Unconfined},
				MaskedPaths: strings.Fields(`/proc/asound /proc/acpi /proc/interrupts /proc/kcore /proc/keys /proc/latency_stats
					/proc/timer_list /proc/timer_stats /proc/sched_debug /proc/scsi /sys/firmware /sys/devices/virtual/powercap`),
				ReadonlyPaths: strings.Fields("/proc/bus /proc/fs /proc/irq /proc/sys /proc/sysrq-trigger"),
			},
		},
	}
	request := &cri.CreateContainerRequest{PodSandboxId: p.id, SandboxConfig: p.config, Config: config}
	return must(t.CreateContainer(t.ctx, request)).GetContainerId()
}

func (p pod) log(container string) string {
	return filepath.Join(p.config.GetLogDirectory(), container+".log")
}

// awaitLog returns when text is near the end of a log.
func (t *turn) awaitLog(path, text string) {
	t.until(fmt.Sprintf("%q in %s", text, path), time.Millisecond, nil, func() bool {
		file, err := os.Open(path)
		if err != nil {
			return false
		}
		defer file.Close()
		tail := make([]byte, 100)
		n, _ := file.ReadAt(tail, max(0, must(file.Stat()).Size()-100))
		return strings.Contains(string(tail[:n]), text)
	})
}

func (t *turn) run(p pod, command ...string) string {
	reply := must(t.ExecSync(t.ctx, &cri.ExecSyncRequest{ContainerId: p.container, Cmd: command}))
	expect(reply.GetExitCode() == 0, "%s exited with %d: %s", command, reply.GetExitCode(), reply.GetStderr())
	return string(reply.GetStdout())
}
