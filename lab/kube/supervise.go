package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"crib/lab/kube/programs"
)

// start runs a component other than the kubelet, with crib's flags and then the user's.
func (c *cluster) start(name string) {
	program := c.plan.Programs[name]
	c.run(name, program, slices.Concat([]string{program.Path}, c.flags(name), c.plan.Flags[name]), c.plan.Caller)
}

func (c *cluster) run(name string, program programs.Program, command []string, caller Caller) {
	caller.Env = componentEnv(caller.Env)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.components[name] = startComponent(name, program, command, caller, c.folder.Log(name))
}

func (c *cluster) component(name string) *component {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.components[name]
}

// sbin is added to PATH for kube-proxy. nft is there, and an ordinary user's PATH lacks it.
const sbin = ":/usr/local/sbin:/usr/sbin:/sbin"

// componentEnv returns the caller's environment without proxy settings, which would divert the
// components' calls to one another, and without ETCD_ variables, which would clash with etcd's flags.
func componentEnv(env []string) (kept []string) {
	for _, variable := range env {
		switch name, _, _ := strings.Cut(variable, "="); {
		case strings.HasSuffix(strings.ToUpper(name), "_PROXY"), strings.HasPrefix(name, "ETCD_"):
		case name == "PATH":
			kept = append(kept, variable+sbin)
		default:
			kept = append(kept, variable)
		}
	}
	return kept
}

// kubeletWarnings reports the settings that the kubelet ignores. The kubelet itself says so only in its log.
func (c *cluster) kubeletWarnings() []string {
	for line := range strings.Lines(c.component(programs.Kubelet).output()) {
		if _, fields, found := strings.Cut(line, "strict decoding error: "); found {
			fields = strings.TrimSuffix(strings.TrimSpace(fields), `"`)
			fields = strings.ReplaceAll(fields, `\"`, `"`)
			return []string{"the kubelet ignores part of its configuration: " + fields}
		}
	}
	return nil
}

func (c *cluster) restart(ctx context.Context, r RestartRequest) (warnings []string, err error) {
	old := c.component(r.Component)
	if old == nil {
		return nil, fmt.Errorf("%s was never started", r.Component)
	}
	program, command := c.plan.Programs[r.Component], old.command
	if r.Component == programs.Kubelet {
		// Do this first, so that bad options leave the old kubelet running.
		command, err = c.kubeletCommand(ctx, r.Kubelet)
		if err != nil {
			return nil, err
		}
		program = r.Kubelet.Program
		c.mu.Lock()
		c.plan.Kubelet = r.Kubelet
		c.mu.Unlock()
	}
	old.stop()
	c.run(r.Component, program, command, r.Caller)
	goal, healthy := r.Component+" is healthy", c.healthCheck(r.Component)
	if err := c.waitFor(ctx, r.Caller, []string{r.Component}, r.Component, goal, healthy); err != nil {
		return nil, err
	}
	if r.Component == programs.Kubelet {
		warnings = c.kubeletWarnings()
	}
	return warnings, nil
}

// stop stops every component. etcd goes last, so that the others can finish their writes.
func (c *cluster) stop() {
	var others sync.WaitGroup
	for _, name := range Components[1:] {
		if running := c.component(name); running != nil {
			others.Go(running.stop)
		}
	}
	others.Wait()
	if etcd := c.component(programs.Etcd); etcd != nil {
		etcd.stop()
	}
}

func (c *cluster) inspect(ctx context.Context) Status {
	status := Status{Running: true, Server: c.server, Kubeconfig: c.folder.Kubeconfig(), Node: c.nodeName}
	_, status.NodeReady = c.readyNode(ctx)
	for _, name := range Components {
		if running := c.component(name); running != nil {
			status.Components = append(status.Components, running.inspect())
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	status.Problems = slices.Concat(c.problems, c.view.Problems())
	return status
}
