//go:build e2e

package differential

import (
	"fmt"
	"slices"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// The calls in this file change the state of no pod or container.

func (s *sequence) execSync() {
	_, ref := s.pickContainer(running)
	probe := []string{"/bin/sh", "/probe/probe.sh"}
	command := oneOf(s, probe, probe, probe,
		[]string{"/bin/sh", "-c", "echo out:put; echo err >&2; exit 4"}, []string{"/bin/sh", "-c", "kill -9 $$"},
		[]string{"missing"}, []string{"/etc/group"}, nil)
	var seconds int64
	if s.chance(2) {
		command, seconds = []string{"/bin/sleep", "100"}, 1
	}
	ref.name += fmt.Sprintf(" %q", command)
	ref.traits = append(ref.traits, "exec")
	s.call("ExecSync", ref.subject, func(r *side) (facts, error) {
		reply, err := r.ExecSync(r.ctx, &cri.ExecSyncRequest{ContainerId: ref.id(r), Cmd: command, Timeout: seconds})
		seen := r.probeFacts(string(reply.GetStdout()))
		seen["exec's exit code"], seen["exec's stderr"] = fmt.Sprint(reply.GetExitCode()), string(reply.GetStderr())
		return seen, err
	})
}

func (s *sequence) updateContainer() {
	_, ref := s.pickContainer()
	s.call("UpdateContainerResources", ref.subject, func(r *side) (facts, error) {
		request := &cri.UpdateContainerResourcesRequest{ContainerId: ref.id(r), Linux: &cri.LinuxContainerResources{CpuShares: 4}}
		return nil, errorOf(r.UpdateContainerResources(r.ctx, request))
	})
}

func (s *sequence) reopenLog() {
	_, ref := s.pickContainer(running)
	s.call("ReopenContainerLog", ref.subject, func(r *side) (facts, error) {
		return nil, errorOf(r.ReopenContainerLog(r.ctx, &cri.ReopenContainerLogRequest{ContainerId: ref.id(r)}))
	})
}

// streamURL asks for a URL, and does not open it.
func (s *sequence) streamURL() {
	method := oneOf(s, "Exec", "Attach", "PortForward")
	if method == "PortForward" {
		_, ref := s.pickPod()
		s.call(method, ref.subject, func(r *side) (facts, error) {
			return nil, errorOf(r.PortForward(r.ctx, &cri.PortForwardRequest{PodSandboxId: ref.id(r), Port: []int32{80}}))
		})
		return
	}
	_, ref := s.pickContainer(running)
	in, out, errs, tty := s.chance(30), s.chance(80), s.chance(50), s.chance(20)
	ref.name += fmt.Sprintf(" stdin=%v stdout=%v stderr=%v tty=%v", in, out, errs, tty)
	if in || tty {
		ref.traits = append(ref.traits, "client with stdin or tty")
	}
	s.call(method, ref.subject, func(r *side) (facts, error) {
		if method == "Attach" {
			return nil, errorOf(r.Attach(r.ctx, &cri.AttachRequest{ContainerId: ref.id(r), Stdin: in, Stdout: out, Stderr: errs, Tty: tty}))
		}
		return nil, errorOf(r.Exec(r.ctx, &cri.ExecRequest{
			ContainerId: ref.id(r), Cmd: []string{"true"}, Stdin: in, Stdout: out, Stderr: errs, Tty: tty,
		}))
	})
}

func (s *sequence) podStatus() {
	_, ref := s.pickPod()
	s.call("PodSandboxStatus", ref.subject, func(r *side) (facts, error) { return r.podFacts(ref.id(r)) })
}

func (s *sequence) containerStatus() {
	_, ref := s.pickContainer()
	s.call("ContainerStatus", ref.subject, func(r *side) (facts, error) { return r.containerFacts(ref.id(r)) })
}

// sometimes returns the ref, or more often one that leaves its field of a filter empty.
func (s *sequence) sometimes(given ref) ref {
	if s.chance(30) {
		return given
	}
	return ref{subject{name: "any"}, func(*side) string { return "" }}
}

func (s *sequence) selector() map[string]string {
	return oneOf(s, nil, nil, map[string]string{"tier": "web"}, map[string]string{"tier": ""}, map[string]string{"tier": "web", "app": "x"})
}

func (s *sequence) listPods() {
	_, ref := s.pickPod()
	ref, labels := s.sometimes(ref), s.selector()
	state := oneOf(s, nil, &cri.PodSandboxStateValue{}, &cri.PodSandboxStateValue{State: cri.PodSandboxState_SANDBOX_NOTREADY})
	about := subject{name: fmt.Sprintf("id=%s state=%v labels=%v", ref.name, state, labels)}
	s.call("ListPodSandbox", about, func(r *side) (facts, error) {
		return r.listPods(&cri.PodSandboxFilter{Id: ref.id(r), State: state, LabelSelector: labels})
	})
}

func (s *sequence) listContainers() {
	_, pod := s.pickPod()
	_, ref := s.pickContainer()
	pod, ref, labels := s.sometimes(pod), s.sometimes(ref), s.selector()
	state := oneOf(s, nil, nil, &cri.ContainerStateValue{State: created}, &cri.ContainerStateValue{State: running}, &cri.ContainerStateValue{State: exited})
	about := subject{name: fmt.Sprintf("id=%s pod=%s state=%v labels=%v", ref.name, pod.name, state, labels)}
	s.call("ListContainers", about, func(r *side) (facts, error) {
		return r.listContainers(&cri.ContainerFilter{Id: ref.id(r), PodSandboxId: pod.id(r), State: state, LabelSelector: labels})
	})
}

func (s *sequence) imageStatus() {
	name := oneOf(s, slices.Concat(images, []string{"docker.io/library/busybox:latest", "library/busybox", "busybox:absent", "Not A Name"})...)
	s.call("ImageStatus", subject{name: name, traits: []string{"image " + name}}, func(r *side) (facts, error) {
		reply, err := r.ImageStatus(r.ctx, &cri.ImageStatusRequest{Image: &cri.ImageSpec{Image: name}})
		image := reply.GetImage()
		return facts{
			"image's id": image.GetId(), "image's names": fmt.Sprint(image.GetRepoTags(), image.GetRepoDigests()),
			"image's user": fmt.Sprint(image.GetUid(), image.GetUsername()),
		}.withFields(reply), err
	})
}

func (s *sequence) removeImage() {
	name := oneOf(s, removableImage, removableImage, "busybox:absent")
	s.call("RemoveImage", subject{name: name}, func(r *side) (facts, error) {
		return nil, errorOf(r.RemoveImage(r.ctx, &cri.RemoveImageRequest{Image: &cri.ImageSpec{Image: name}}))
	})
}

func (s *sequence) pullImage() {
	name := oneOf(s, removableImage, removableImage, removableImage, "busybox:absent")
	s.call("PullImage", subject{name: name}, func(r *side) (facts, error) { return r.pull(name) })
}
