package cri

import (
	"context"
	"iter"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"crib/internal/cause"
	"crib/internal/record"
	"crib/internal/rpc"
	"crib/sandbox/api"
)

// fakeNode serves the calls of sandbox/api on a unix socket, and keeps the promises
// that are written there. Its pods and containers are only entries in maps.
type fakeNode struct {
	t      *testing.T
	info   api.NodeInfo
	socket string
	server *http.Server

	mu         sync.Mutex
	pods       map[string]api.Pod
	containers map[string]*fakeContainer
	watchers   []chan api.Update
	hooks      map[string]func() error // by call
}

type fakeContainer struct {
	podID  string
	status api.Status
	start  api.Start
	stop   api.Stop
	limits api.Limits
}

// missingProgram is the one command that a fake node fails to start.
const missingProgram = "missing"

const killed = 137 // the exit code after SIGKILL

func startFakeNode(t *testing.T, config api.Config) *fakeNode {
	n := &fakeNode{
		t: t, info: api.NodeInfo{Config: config, StartedAt: time.Now()},
		socket: "@" + newID(), // abstract, and so private to the tests' network namespace
		pods:   map[string]api.Pod{}, containers: map[string]*fakeContainer{}, hooks: map[string]func() error{},
	}
	mux := http.NewServeMux()
	api.Watch.Handle(mux, n.watch)
	serve(n, mux, api.Info, func(rpc.None) (api.NodeInfo, error) { return n.info, nil })
	serve(n, mux, api.RunPod, n.runPod)
	serve(n, mux, api.StopPod, n.stopPod)
	serve(n, mux, api.CreateContainer, n.createContainer)
	serve(n, mux, api.StartContainer, n.startContainer)
	serve(n, mux, api.StopContainer, n.stopContainer)
	serve(n, mux, api.RemoveContainer, n.removeContainer)
	serve(n, mux, api.ContainerStatus, n.containerStatus)
	serve(n, mux, api.Limit, n.limit)
	listener := must(net.Listen("unix", n.socket))(t)
	n.server = &http.Server{Handler: mux}
	go func() { _ = n.server.Serve(listener) }()
	t.Cleanup(func() { n.server.Close() })
	return n
}

// serve runs the call's hook, if it has one, and then the handler with n.mu held.
func serve[Req, Res any](n *fakeNode, mux *http.ServeMux, call rpc.Call[Req, Res], handler func(Req) (Res, error)) {
	call.Handle(mux, func(_ context.Context, request Req) (none Res, _ error) {
		n.mu.Lock()
		hook := n.hooks[string(call)]
		delete(n.hooks, string(call))
		n.mu.Unlock()
		if hook != nil {
			if err := hook(); err != nil {
				return none, err
			}
		}
		n.mu.Lock()
		defer n.mu.Unlock()
		return handler(request)
	})
}

// beforeNext runs hook when the call next arrives. If hook returns an error, the call fails with it.
func beforeNext[Req, Res any](n *fakeNode, call rpc.Call[Req, Res], hook func() error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.hooks[string(call)] = hook
}

// failNext makes the call fail once, with the kind Exhausted.
func failNext[Req, Res any](n *fakeNode, call rpc.Call[Req, Res]) {
	beforeNext(n, call, func() error { return cause.Exhausted.Errorf("%s failed", call) })
}

func (n *fakeNode) watch(ctx context.Context, _ rpc.None) iter.Seq[api.Update] {
	n.mu.Lock()
	defer n.mu.Unlock()
	all := api.Update{Pods: slices.Collect(maps.Values(n.pods))}
	for _, c := range n.containers {
		all.Containers = append(all.Containers, c.status)
	}
	updates := make(chan api.Update, 256) // more than any test causes
	updates <- all
	n.watchers = append(n.watchers, updates)
	return func(yield func(api.Update) bool) {
		for {
			select {
			case update := <-updates:
				if !yield(update) {
					return
				}
			case <-ctx.Done():
				return
			}
		}
	}
}

func (n *fakeNode) runPod(spec api.PodSpec) (api.Pod, error) {
	n.pods[spec.ID] = api.Pod{ID: spec.ID, Address: netip.MustParseAddr(podAddress)}
	return n.pods[spec.ID], nil
}

func (n *fakeNode) stopPod(id string) (exits []api.Status, _ error) {
	for _, c := range n.containers {
		if c.podID == id {
			exits = append(exits, n.killLocked(c))
		}
	}
	delete(n.pods, id)
	n.sendLocked(api.Update{StoppedPods: []string{id}})
	return exits, nil
}

func (n *fakeNode) createContainer(files api.ContainerFiles) (api.Container, error) {
	n.containers[files.ID] = &fakeContainer{podID: files.PodID, status: api.Status{ID: files.ID, Phase: api.Created}}
	return api.Container{Root: files.Root[0]}, nil
}

func (n *fakeNode) startContainer(start api.Start) (api.Status, error) {
	c := n.containers[start.ID]
	switch {
	case c == nil || c.status.Phase != api.Created:
		return api.Status{}, cause.WrongState.Errorf("container %s runs only once", start.ID)
	case n.pods[c.podID].ID == "":
		c.status.StartError = "the pod is stopped"
		return n.exitLocked(c, exitCodeStartError), cause.WrongState.Errorf("the pod is stopped")
	case start.Spec.Process.Args[0] == missingProgram:
		c.status.StartError = "no such program"
		return n.exitLocked(c, 128), cause.Invalid.Errorf("no such program")
	}
	c.start = start
	c.status.Phase, c.status.StartedAt = api.Running, time.Now()
	n.commitLocked(c.status)
	return c.status, nil
}

func (n *fakeNode) stopContainer(stop api.Stop) (api.Status, error) {
	c := n.containers[stop.ID]
	if c == nil {
		return api.Status{}, nil
	}
	c.stop = stop
	return n.killLocked(c), nil
}

func (n *fakeNode) removeContainer(id string) (api.Status, error) {
	defer delete(n.containers, id)
	return n.stopContainer(api.Stop{ID: id})
}

func (n *fakeNode) containerStatus(id string) (api.Status, error) {
	if c := n.containers[id]; c != nil {
		return c.status, nil
	}
	return api.Status{}, cause.WrongState.Errorf("container %s has exited", id)
}

func (n *fakeNode) limit(limits api.Limits) (rpc.None, error) {
	c := n.containers[limits.ID]
	if c == nil || c.status.Phase != api.Running {
		return rpc.None{}, cause.WrongState.Errorf("container %s is not running", limits.ID)
	}
	c.limits = limits
	return rpc.None{}, nil
}

func (n *fakeNode) killLocked(c *fakeContainer) api.Status {
	if c.status.Phase == api.Running {
		n.exitLocked(c, killed)
	}
	return c.status
}

func (n *fakeNode) exitLocked(c *fakeContainer, code int) api.Status {
	if c.status.Phase != api.Exited {
		c.status.Phase, c.status.ExitCode, c.status.FinishedAt = api.Exited, code, time.Now()
		n.commitLocked(c.status)
	}
	return c.status
}

// commitLocked stores a status for the next node's server, and sends it to this one's.
func (n *fakeNode) commitLocked(status api.Status) {
	if err := record.Write(n.info.Layout.ContainerStatus(status.ID), status); err != nil {
		n.t.Error(err)
	}
	n.sendLocked(api.Update{Containers: []api.Status{status}})
}

func (n *fakeNode) sendLocked(update api.Update) {
	for _, updates := range n.watchers {
		updates <- update
	}
}

// send puts statuses on the Watch feed, whether or not they are true.
func (n *fakeNode) send(statuses ...api.Status) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, status := range statuses {
		n.sendLocked(api.Update{Containers: []api.Status{status}})
	}
}

// exit ends a container's program, as if by itself.
func (n *fakeNode) exit(id string, code int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.exitLocked(n.containers[id], code)
}

func (n *fakeNode) container(id string) fakeContainer {
	n.mu.Lock()
	defer n.mu.Unlock()
	return *n.containers[id]
}

// ids returns those of its pods and containers together, sorted.
func (n *fakeNode) ids() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return sorted(slices.AppendSeq(slices.Collect(maps.Keys(n.pods)), maps.Keys(n.containers)))
}
