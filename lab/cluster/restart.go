package cluster

import (
	"context"
	"fmt"
	"maps"
	"time"

	"crib/lab/cluster/races"
	"crib/lab/event"
	"crib/lab/programs"
	"crib/lab/supervise"
	"crib/lab/trace"
)

// events has a handler for each of the role's rows in event.Table.
func (r *role) events() event.Handlers {
	handlers := event.Handlers{
		event.KubeStop: r.stopComponent, event.KubeStart: r.startComponent, event.KubeRestart: r.restartComponent,
	}
	maps.Copy(handlers, races.Handlers(r.node))
	return handlers
}

// withCluster lets no other call change the cluster until do returns.
func withCluster[T any](r *role, do func(*cluster) (T, error)) (none T, _ error) {
	r.changing.Lock()
	defer r.changing.Unlock()
	c := r.cluster.Load()
	if c == nil {
		return none, errNoCluster
	}
	return do(c)
}

// change is withCluster for a call about one component.
func change[T any](r *role, name string, do func(*cluster, *supervise.Process) (T, error)) (T, error) {
	return withCluster(r, func(c *cluster) (none T, _ error) {
		p := c.group.Get(name)
		if p == nil {
			return none, fmt.Errorf("%s was never started", name)
		}
		return do(c, p)
	})
}

func (r *role) stopComponent(ctx context.Context, request event.Request) (event.Outcome, error) {
	return change(r, request.ComponentName(), func(c *cluster, p *supervise.Process) (event.Outcome, error) {
		if p.Status().Problem == supervise.Stopped {
			return event.Says("%s is stopped already.", p.Name), nil
		}
		c.record(ctx, event.KubeStop, p.Name+" is stopped")
		p.Stop()
		return event.Says("%s is stopped.", p.Name), nil
	})
}

func (r *role) startComponent(ctx context.Context, request event.Request) (event.Outcome, error) {
	return change(r, request.ComponentName(), func(c *cluster, p *supervise.Process) (event.Outcome, error) {
		if p.Status().Problem != supervise.Stopped {
			return event.Says("%s is running already.", p.Name), c.group.Diagnose(ctx, p).Err()
		}
		c.record(ctx, event.KubeStart, p.Name+" is started")
		warnings, err := c.replace(ctx, p.Command, request.Timeout)
		return event.Outcome{Text: p.Name + " is back.", Warnings: warnings}, err
	})
}

func (r *role) restartComponent(ctx context.Context, request event.Request) (event.Outcome, error) {
	return change(r, request.ComponentName(), func(c *cluster, p *supervise.Process) (event.Outcome, error) {
		c.record(ctx, event.KubeRestart, p.Name+" is restarted")
		warnings, err := c.replace(ctx, p.Command, request.Timeout)
		return event.Outcome{Text: p.Name + " is back.", Warnings: warnings}, err
	})
}

// restart is restartComponent from another shell, and for the kubelet with other options.
func (r *role) restart(ctx context.Context, request RestartRequest) ([]string, error) {
	return change(r, request.Component, func(c *cluster, p *supervise.Process) (_ []string, err error) {
		command := p.Command
		command.Caller = request.Caller
		if p.Name == programs.Kubelet {
			// Do this first, so that bad options leave the old kubelet running.
			command, err = c.node.Kubelet(ctx, request.Kubelet, request.Caller)
			if err != nil {
				return nil, err
			}
			c.kubelet.Store(&request.Kubelet)
		}
		c.record(ctx, event.KubeRestart, p.Name+" is restarted")
		return c.replace(ctx, command, request.Caller.Timeout)
	})
}

// replace runs a component anew. It returns once that does its work, with what is then still wrong in the cluster.
func (c *cluster) replace(ctx context.Context, command supervise.Command, timeout time.Duration) ([]string, error) {
	c.group.Start(command)
	name, started := command.Name, time.Now()
	// Two components open no port to ask on. A bad flag makes them exit well within a second.
	healthy := supervise.Check(func(ctx context.Context) bool {
		return time.Since(started) > time.Second && (command.Answers == nil || command.Answers(ctx))
	})
	if err := c.group.Await(ctx, *goal(name+" is healthy", name, healthy.Poll), timeout, name); err != nil {
		return nil, err
	}
	if name == programs.Proxy {
		if _, err := c.awaitServices(ctx, timeout, name); err != nil {
			return nil, err
		}
	}
	status := c.inspect(ctx)
	for _, s := range status.Components {
		if s.Name == name && s.Problem != "" {
			return nil, status.Err()
		}
	}
	if err := status.Err(); err != nil {
		return append([]string{err.Error()}, status.Problems...), nil
	}
	return status.Problems, nil
}

// record adds a line to the trace.
func (c *cluster) record(ctx context.Context, action event.Name, text string) {
	trace.Publish(ctx, c.client, trace.OfNode(ctx, string(action), text))
}
