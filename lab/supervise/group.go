// Package supervise keeps a cluster's programs running, as systemd would: it logs their output,
// starts them again after a death, and says what is wrong with them. Read process.go first, then group.go.
package supervise

import (
	"context"
	"fmt"
	"sync"
	"time"

	"crib/lab/clock"
	"crib/lab/folder"
	"crib/lab/programs"
)

const (
	pollInterval, maxPollInterval = 40 * time.Millisecond, time.Second
	// ProbeTimeout bounds one Check.
	ProbeTimeout = 5 * time.Second
)

// Group is the components of one sandbox, by name.
type Group struct {
	Folder folder.Folder // for the logs
	Clock  clock.Clock
	Fix    func(Status) string // says what a user can do about a Problem

	mu        sync.Mutex
	processes map[string]*Process
}

// Start runs a command, in place of any earlier one of its name.
func (g *Group) Start(c Command) {
	if old := g.Get(c.Name); old != nil {
		old.Stop()
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.processes == nil {
		g.processes = map[string]*Process{}
	}
	c.Clock = g.Clock
	g.processes[c.Name] = start(c, g.Folder.Log(c.Name))
}

// Get returns nil for a component that was never started.
func (g *Group) Get(name string) *Process {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.processes[name]
}

// Select returns those of the named components that were started.
func (g *Group) Select(names ...string) (found []*Process) {
	for _, name := range names {
		if p := g.Get(name); p != nil {
			found = append(found, p)
		}
	}
	return found
}

// Stop stops the named components at once.
func (g *Group) Stop(names ...string) {
	var stops sync.WaitGroup
	for _, p := range g.Select(names...) {
		stops.Go(p.Stop)
	}
	stops.Wait()
}

// Inspect diagnoses the components at once, so that one that hangs takes no time from the rest.
func (g *Group) Inspect(ctx context.Context) []Status {
	processes := g.Select(programs.Components...)
	all := make([]Status, len(processes))
	var probes sync.WaitGroup
	for i, p := range processes {
		probes.Go(func() { all[i] = g.Diagnose(ctx, p) })
	}
	probes.Wait()
	return all
}

// Diagnose returns a component's Status, with its Problem and Fix.
func (g *Group) Diagnose(ctx context.Context, p *Process) Status {
	s := p.Status()
	if p.Inspect != nil && s.Running {
		p.Inspect(ctx, &s)
	}
	if s.Problem == "" && p.Answers != nil && !p.Answers(ctx) {
		s.Problem = NotAnswering
	}
	if s.Problem != "" {
		s.Fix = g.Fix(s)
	}
	return s
}

// A Goal is something that a start waits for.
type Goal struct {
	Text      string                      // such as "the node is Ready"
	Component string                      // whose log says why not
	Wait      func(context.Context) error // returns nil once it is reached
}

// Await waits for a goal. It fails as soon as one of the watched components has died.
func (g *Group) Await(ctx context.Context, goal Goal, timeout time.Duration, watched ...string) error {
	wait, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	processes := g.Select(watched...)
	for _, p := range processes {
		go func() {
			select {
			case <-p.died:
				cancel()
			case <-wait.Done():
			}
		}()
	}
	err := goal.Wait(wait)
	for _, p := range processes {
		if s := p.Status(); s.Exits > 0 {
			return fmt.Errorf("%s died (%s). The end of its log:\n%s\n%s", s.Name, s.LastExit, s.LogTail, g.Fix(s))
		}
	}
	switch responsible := g.Get(goal.Component); {
	case err == nil, ctx.Err() != nil, wait.Err() == nil:
		return err
	case responsible == nil: // it is in another sandbox
		return fmt.Errorf("waited %v until %s", timeout, goal.Text)
	default:
		return fmt.Errorf("waited %v until %s. The end of %s's log:\n%s",
			timeout, goal.Text, goal.Component, responsible.tail())
	}
}

// A Check asks about something that cannot be watched, such as a port or a health endpoint.
type Check func(context.Context) bool

// Poll returns once the check passes. On a slow host it asks less often, to leave the CPU to what it waits for.
func (check Check) Poll(ctx context.Context) error {
	for ctx.Err() == nil {
		began := time.Now()
		probe, cancel := context.WithTimeout(ctx, ProbeTimeout)
		passed := check(probe)
		cancel()
		if passed {
			return nil
		}
		time.Sleep(min(max(time.Since(began), pollInterval), maxPollInterval))
	}
	return ctx.Err()
}
