//go:build e2e

package differential

import (
	"fmt"
	"slices"
	"strings"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

const (
	created = cri.ContainerState_CONTAINER_CREATED
	running = cri.ContainerState_CONTAINER_RUNNING
	exited  = cri.ContainerState_CONTAINER_EXITED

	restart, powerCut = "restart", "power cut"
	maxPods           = 4
)

// calls has how often in a thousand each is made. Those that take containerd longest are the rarest.
var calls = []struct {
	weight int
	make   func(*sequence)
}{
	{4, (*sequence).restart},
	{4, (*sequence).cutPower},
	{25, (*sequence).runPod},
	{8, (*sequence).stopPod},
	{7, (*sequence).removePod},
	{130, (*sequence).createContainer},
	{130, (*sequence).startContainer},
	{40, (*sequence).stopContainer},
	{45, (*sequence).removeContainer},
	{70, (*sequence).execSync},
	{20, (*sequence).updateContainer},
	{40, (*sequence).reopenLog},
	{100, (*sequence).streamURL},
	{60, (*sequence).podStatus},
	{100, (*sequence).containerStatus},
	{70, (*sequence).listPods},
	{107, (*sequence).listContainers},
	{32, (*sequence).imageStatus},
	{4, (*sequence).removeImage},
	{4, (*sequence).pullImage},
}

func (s *sequence) nextCall() {
	if s.readyPods() == nil && s.chance(20) { // without one, little else can succeed
		s.runPod()
		return
	}
	n := s.random.IntN(1000)
	for _, call := range calls {
		if n -= call.weight; n < 0 {
			call.make(s)
			return
		}
	}
}

func (s *sequence) readyPods() (ready []*pod) {
	for _, p := range s.pods {
		if !p.stopped && !p.removed {
			ready = append(ready, p)
		}
	}
	return ready
}

func (s *sequence) restart() { s.interrupt(restart, (*side).restart) }

func (s *sequence) cutPower() {
	for _, p := range s.pods {
		p.stopped = true
	}
	s.interrupt(powerCut, (*side).cutPower)
}

func (s *sequence) interrupt(how string, do func(*side) error) {
	s.call(how, subject{}, func(r *side) (facts, error) {
		if err := do(r); err != nil {
			return nil, fmt.Errorf("%w, and so %w", err, errHang) // nothing more can be compared
		}
		return r.listContainers(nil)
	})
	for _, p := range s.pods {
		s.comparePod(p)
	}
}

func (s *sequence) runPod() {
	if live := slices.DeleteFunc(slices.Clone(s.pods), func(p *pod) bool { return p.removed }); len(live) >= maxPods {
		s.removeThisPod(live[0], s.refer(live[0].subject))
	}
	p, traits := &pod{configs: map[*side]*cri.PodSandboxConfig{}}, draw(s, podTraits)
	p.subject = subject{p, s.newName("pod"), namesOf(traits)}
	requests, name := map[*side]*cri.RunPodSandboxRequest{}, p.name
	if len(s.pods) > 0 && s.chance(8) {
		name = oneOf(s, s.pods...).name // which is taken, unless that pod has been removed
	}
	for _, r := range s.runtimes {
		draft := newPodDraft(r, name, s.serial)
		for _, trait := range traits {
			trait.apply(draft)
		}
		requests[r], p.configs[r] = draft.RunPodSandboxRequest, draft.Config
	}
	ok, agreed := s.call("RunPodSandbox", p.withTraits(" as "+name), func(r *side) (facts, error) {
		reply, err := r.RunPodSandbox(r.ctx, requests[r])
		r.remember(p.name, reply.GetPodSandboxId())
		return nil, err
	})
	switch {
	case !agreed:
		s.discardPod(p)
	case ok:
		s.pods = append(s.pods, p)
		s.comparePod(p)
	}
}

// withTraits returns a subject whose line in the history describes its config.
func (about subject) withTraits(more string) subject {
	about.name += more + " (" + strings.Join(about.traits, ", ") + ")"
	return about
}

func (s *sequence) stopPod() {
	p, ref := s.pickPod()
	s.call("StopPodSandbox", ref.subject, func(r *side) (facts, error) {
		return nil, errorOf(r.StopPodSandbox(r.ctx, &cri.StopPodSandboxRequest{PodSandboxId: ref.id(r)}))
	})
	if p != nil {
		p.stopped = true
	}
	s.comparePod(p)
}

func (s *sequence) removePod() { s.removeThisPod(s.pickPod()) }

func (s *sequence) removeThisPod(p *pod, ref ref) {
	s.call("RemovePodSandbox", ref.subject, func(r *side) (facts, error) {
		return nil, errorOf(r.RemovePodSandbox(r.ctx, &cri.RemovePodSandboxRequest{PodSandboxId: ref.id(r)}))
	})
	s.comparePod(p)
	if p != nil {
		s.markRemoved(p, nil)
	}
}

func (s *sequence) createContainer() {
	p, ref := s.pickPod()
	if ready := s.readyPods(); ready != nil && s.chance(60) {
		p = oneOf(s, ready...)
		ref = s.refer(p.subject)
	}
	c, traits := &container{}, draw(s, containerTraits)
	c.subject = subject{p, s.newName("container"), append(namesOf(traits), ref.traits...)}
	name := c.name
	other, _ := s.pickContainer(running)
	if other != nil && s.chance(5) {
		name = other.name
	}
	requests := map[*side]*cri.CreateContainerRequest{}
	for _, r := range s.runtimes {
		draft := newContainerDraft(r, p, name, c.name, other)
		for _, trait := range traits {
			trait.apply(draft)
		}
		requests[r] = &cri.CreateContainerRequest{PodSandboxId: ref.id(r), Config: draft.ContainerConfig, SandboxConfig: draft.podConfig}
		c.spec = draft.finish()
	}
	ok, agreed := s.call("CreateContainer", c.withTraits(" as "+name+" in "+ref.name), func(r *side) (facts, error) {
		reply, err := r.CreateContainer(r.ctx, requests[r])
		r.remember(c.name, reply.GetContainerId())
		return nil, err
	})
	switch {
	case !agreed:
		s.discardContainer(c)
	case ok:
		s.containers = append(s.containers, c)
		s.compareContainer(c)
	}
}

func (s *sequence) startContainer() {
	c, ref := s.pickContainer(created)
	ok, agreed := s.call("StartContainer", ref.subject, func(r *side) (facts, error) {
		return nil, errorOf(r.StartContainer(r.ctx, &cri.StartContainerRequest{ContainerId: ref.id(r)}))
	})
	switch {
	case c == nil:
	case !agreed:
		s.diverged = append(s.diverged, c)
	case ok:
		s.observe("the probe", c.subject, func(r *side) (facts, error) { return r.loggedFacts(r.dir + c.logPath) })
		fallthrough
	default:
		s.compareContainer(c)
	}
}

func (s *sequence) stopContainer() {
	c, ref := s.pickContainer(running)
	grace := oneOf[int64](s, -1, 0, 0, 30, 30, 30)
	if c != nil && slices.Contains(c.traits, "ignores signals") {
		grace = min(grace, 1)
	}
	ref.name += fmt.Sprintf(" within %ds", grace)
	s.call("StopContainer", ref.subject, func(r *side) (facts, error) {
		return nil, errorOf(r.StopContainer(r.ctx, &cri.StopContainerRequest{ContainerId: ref.id(r), Timeout: grace}))
	})
	s.compareAfterExit(c)
}

func (s *sequence) removeContainer() {
	c, ref := s.pickContainer(exited)
	s.call("RemoveContainer", ref.subject, func(r *side) (facts, error) {
		return nil, errorOf(r.RemoveContainer(r.ctx, &cri.RemoveContainerRequest{ContainerId: ref.id(r)}))
	})
	if c != nil {
		s.markRemoved(c.pod, c)
	}
	s.compareAfterExit(c)
}

// compareAfterExit compares a container, and those that end with it.
func (s *sequence) compareAfterExit(c *container) {
	for _, other := range s.containers {
		if c != nil && (other == c || other.pidOne() == c) {
			s.compareContainer(other)
		}
	}
}
