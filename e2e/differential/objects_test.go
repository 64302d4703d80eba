//go:build e2e

package differential

import (
	"fmt"
	"slices"
	"strings"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// A pod exists in both runtimes, or in neither. What only one of them made is removed at once.
type pod struct {
	subject
	configs          map[*side]*cri.PodSandboxConfig
	stopped, removed bool
}

type container struct {
	subject
	spec
	removed bool
	state   cri.ContainerState // as crib last reported it
}

// A spec is what the test must know of a container's config.
type spec struct {
	exits   bool       // by itself, after the probe
	ownPIDs bool       // it is PID 1 of a namespace
	target  *container // whose PID namespace it joins
	logPath string     // below the runtime's folder; empty if the probe's output cannot be read
}

// pidOne returns the container whose exit kills c, if there is one.
func (c *container) pidOne() *container {
	if c.target == nil || c.target.ownPIDs {
		return c.target
	}
	return c.target.pidOne()
}

func (s *sequence) newName(prefix string) string {
	s.serial++
	return fmt.Sprintf("%s%d-%d", prefix, s.seed, s.serial)
}

func (r *side) remember(name, id string) {
	if id != "" {
		r.ids[name], r.names[id] = id, name
	}
}

// chance is true that many times in a hundred.
func (s *sequence) chance(percent int) bool { return s.random.IntN(100) < percent }

func oneOf[T any](s *sequence, choices ...T) T { return choices[s.random.IntN(len(choices))] }

// A ref is how a call names its pod or container.
type ref struct {
	subject
	id func(*side) string
}

// refer names an object by its id, or by a prefix of it.
func (s *sequence) refer(about subject) ref {
	name, length := about.name, oneOf(s, 64, 64, 64, 13)
	if length < 64 {
		about.name += " by prefix"
	}
	return ref{about, func(r *side) string { return r.ids[name][:length] }}
}

func (s *sequence) referToNothing() ref {
	if s.chance(30) {
		return ref{subject{name: "(empty id)", traits: []string{"empty id"}}, func(*side) string { return "" }}
	}
	return ref{subject{name: "(unknown id)"}, func(*side) string { return strings.Repeat("0", 64) }}
}

// pickPod returns a pod, which may have been removed. Now and then it is nil, and the ref names nothing.
func (s *sequence) pickPod() (*pod, ref) {
	if len(s.pods) == 0 || s.chance(4) {
		return nil, s.referToNothing()
	}
	p := oneOf(s, s.pods...)
	return p, s.refer(p.subject)
}

// pickContainer is as pickPod. More often than not, it picks one in the state that suits the call.
func (s *sequence) pickContainer(suits ...cri.ContainerState) (*container, ref) {
	if len(s.containers) == 0 || s.chance(4) {
		return nil, s.referToNothing()
	}
	choices := slices.DeleteFunc(slices.Clone(s.containers), func(c *container) bool {
		return c.removed || !slices.Contains(suits, c.state)
	})
	if len(choices) == 0 || s.chance(40) {
		choices = s.containers
	}
	c := oneOf(s, choices...)
	about := c.subject
	about.traits = append(slices.Clone(c.traits), strings.ToLower(strings.TrimPrefix(c.state.String(), "CONTAINER_")))
	return c, s.refer(about)
}

// markRemoved notes that a pod or a container is gone, and forgets those that went before.
// So a few calls meet removed objects, and most meet live ones.
func (s *sequence) markRemoved(p *pod, only *container) {
	s.containers = slices.DeleteFunc(s.containers, func(c *container) bool { return c.removed && c != only })
	if only != nil {
		only.removed = true
		return
	}
	s.pods = slices.DeleteFunc(s.pods, func(other *pod) bool { return other.removed && other != p })
	p.removed = true
	s.containers = slices.DeleteFunc(s.containers, func(c *container) bool { return c.pod == p })
}

// discardPod removes a pod from whichever runtime has it, so that both are alike again.
func (s *sequence) discardPod(p *pod) {
	s.observe("removing a pod", p.subject, func(r *side) (facts, error) {
		if r.ids[p.name] == "" {
			return nil, nil
		}
		return nil, errorOf(r.RemovePodSandbox(r.ctx, &cri.RemovePodSandboxRequest{PodSandboxId: r.ids[p.name]}))
	})
}

func (s *sequence) discardContainer(c *container) {
	s.observe("removing a container", c.subject, func(r *side) (facts, error) {
		if r.ids[c.name] == "" {
			return nil, nil
		}
		return nil, errorOf(r.RemoveContainer(r.ctx, &cri.RemoveContainerRequest{ContainerId: r.ids[c.name]}))
	})
	s.markRemoved(c.pod, c)
}

// comparePod compares the status of a pod and of its containers, once those that must exit have.
func (s *sequence) comparePod(p *pod) {
	if p == nil {
		return
	}
	s.observe("PodSandboxStatus", p.subject, func(r *side) (facts, error) { return r.podFacts(r.ids[p.name]) })
	for _, c := range s.containers { // oldest first, so the state of a target is up to date
		if c.pod == p {
			s.compareContainer(c)
		}
	}
}

func (s *sequence) compareContainer(c *container) {
	owner := c.pidOne()
	mustExit := c.exits || owner != nil && (owner.removed || owner.state != running)
	seen, errs := s.both(func(r *side) (seen facts, err error) {
		hang := await(c.name+" to exit", func() bool {
			seen, err = r.containerFacts(r.ids[c.name])
			return !mustExit || seen["state"] != running.String()
		})
		if hang != nil {
			return nil, hang
		}
		return seen, err
	})
	s.compare("ContainerStatus", c.subject, seen, errs)
	c.state = cri.ContainerState(cri.ContainerState_value[seen[0]["state"]])
	if !c.removed && (seen[0]["state"] != seen[1]["state"] || seen[0]["exit"] != seen[1]["exit"]) {
		s.diverged = append(s.diverged, c)
	}
}
