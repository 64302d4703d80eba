package runtimes

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/cri"
	"crib/cri/client"
	"crib/internal/record"
	"crib/internal/rpc"
	"crib/lab/trace"
	"crib/sandbox/api"
)

// steps adds to the trace what the runtime has really done, as crib's own node does. The invariants go by those events.
// It learns them from the CRI alone, and keeps records, so that a server which replaces another misses none.
type steps struct {
	node *rpc.Client
	cri  *client.CRI
	dir  string
	boot time.Time

	turn  sync.Mutex // held while the trace catches up
	mu    sync.Mutex
	items map[string]item // by id
}

// item is a pod or a container.
type item struct {
	cri.Identity
	Awaits string      // the next step of its that the trace is to have, if any
	Start  trace.Scope // of the call that has started it
	Boot   time.Time   // of the node, at that call. A reboot ends all without a step.
}

func (i item) id() string { return cmp.Or(i.ContainerID, i.PodID) }

func loadSteps(node *rpc.Client, conn *client.CRI, info api.NodeInfo) (*steps, error) {
	dir := filepath.Join(dataDir(info.Layout), "traced")
	s := &steps{node: node, cri: conn, dir: dir, boot: info.StartedAt, items: map[string]item{}}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		known, err := record.Read[item](filepath.Join(dir, entry.Name()))
		if err != nil || known.id() != entry.Name() { // a crash has left it
			_ = os.Remove(filepath.Join(dir, entry.Name()))
			continue
		}
		if !known.Boot.Equal(s.boot) {
			known.Awaits = ""
		}
		s.items[known.id()] = known
	}
	return s, err
}

// Identify is as cri.Runtime's.
func (s *steps) Identify(podID, containerID string) cri.Identity {
	s.mu.Lock()
	defer s.mu.Unlock()
	prefix := cmp.Or(containerID, podID)
	if found, ok := s.items[prefix]; ok || prefix == "" {
		return found.Identity
	}
	for id, found := range s.items {
		if strings.HasPrefix(id, prefix) && (found.ContainerID == "") == (containerID == "") {
			return found.Identity
		}
	}
	return cri.Identity{}
}

func (s *steps) store(i item) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.items[i.id()] = i
	return record.Write(filepath.Join(s.dir, i.id()), i)
}

// where returns the items that keep accepts, containers before pods.
func (s *steps) where(keep func(item) bool) []item {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := slices.DeleteFunc(slices.Collect(maps.Values(s.items)), func(i item) bool { return !keep(i) })
	slices.SortFunc(found, func(a, b item) int { return strings.Compare(b.ContainerID, a.ContainerID) })
	return found
}

// starting comes before StartContainer, which may succeed although its reply never comes.
func (s *steps) starting(ctx context.Context) error {
	s.turn.Lock()
	defer s.turn.Unlock()
	scope := trace.ScopeOf(ctx)
	for _, c := range s.where(func(i item) bool { return i.ContainerID == scope.Container && i.ContainerID != "" }) {
		if c.Awaits == trace.Started || c.Start == (trace.Scope{}) { // else it has run already
			c.Awaits, c.Start, c.Boot = trace.Started, scope, s.boot
			return s.store(c)
		}
	}
	return nil
}

// after follows each call. reply is nil if that has failed.
func (s *steps) after(ctx context.Context, method string, request, reply any) {
	scope := trace.ScopeOf(ctx)
	var err error
	switch reply := reply.(type) {
	case *runtimeapi.RunPodSandboxResponse:
		scope.Pod = reply.GetPodSandboxId()
		s.publish(ctx, scope, trace.Namespaces, "the pod is ready")
		err = s.store(item{Identity: identityOf(scope), Awaits: trace.Released, Start: scope, Boot: s.boot})
	case *runtimeapi.CreateContainerResponse:
		scope.Container = reply.GetContainerId()
		s.publish(ctx, scope, trace.Mounted, "the container is created")
		created := item{Identity: identityOf(scope)}
		created.Env = request.(*runtimeapi.CreateContainerRequest).GetConfig().GetEnvs()
		err = s.store(created)
	case *runtimeapi.RemoveContainerResponse, *runtimeapi.RemovePodSandboxResponse:
		err = errors.Join(s.catchUp(ctx, scope.Pod), s.forget(ctx, scope))
	default:
		if scope.Pod != "" || method == "ListContainers" || method == "ListPodSandbox" {
			err = s.catchUp(ctx, scope.Pod)
		}
	}
	warnOfGap(err)
}

func identityOf(s trace.Scope) cri.Identity {
	return cri.Identity{
		PodID: s.Pod, PodName: s.PodName, Namespace: s.Namespace,
		ContainerID: s.Container, ContainerName: s.ContainerName, Image: s.Image,
	}
}

func warnOfGap(err error) {
	if err != nil {
		slog.Warn("a step of the runtime's may be missing from the trace", "error", err)
	}
}

func (s *steps) catchUpOrWarn(ctx context.Context, podID string) { warnOfGap(s.catchUp(ctx, podID)) }

func (s *steps) forget(ctx context.Context, scope trace.Scope) (err error) {
	s.turn.Lock()
	defer s.turn.Unlock()
	inScope := func(i item) bool { return i.id() == scope.Container || scope.Container == "" && i.PodID == scope.Pod }
	for _, gone := range s.where(inScope) {
		if scope := scope; gone.ContainerID != "" {
			scope.Container, scope.ContainerName = gone.ContainerID, gone.ContainerName
			s.publish(ctx, scope, trace.Unmounted, "the container is removed")
		}
		s.mu.Lock()
		delete(s.items, gone.id())
		s.mu.Unlock()
		err = errors.Join(err, os.Remove(filepath.Join(s.dir, gone.id())))
	}
	return err
}

// catchUp asks the runtime how far one pod has come, or all with "", and publishes the steps that are new.
func (s *steps) catchUp(ctx context.Context, podID string) error {
	s.turn.Lock()
	defer s.turn.Unlock()
	awaited := s.where(func(i item) bool { return i.Awaits != "" && (podID == "" || i.PodID == podID) })
	if len(awaited) == 0 {
		return nil
	}
	running, err := s.running(ctx, podID)
	if err != nil {
		return client.Plain(err)
	}
	for _, i := range awaited {
		before := i.Awaits
		switch {
		case running[i.id()] && i.Awaits != trace.Started:
		case i.ContainerID == "":
			s.publish(ctx, i.Start, trace.Released, "the pod is no longer ready")
			i.Awaits = ""
		default:
			i.Awaits, err = s.catchUpOn(ctx, i)
		}
		if err == nil && i.Awaits != before {
			err = s.store(i)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// running has the ids of the pods that are ready, and of the containers that run.
func (s *steps) running(ctx context.Context, podID string) (map[string]bool, error) {
	ids := map[string]bool{}
	pods, podsErr := s.cri.ListPodSandbox(ctx,
		&runtimeapi.ListPodSandboxRequest{Filter: &runtimeapi.PodSandboxFilter{Id: podID}})
	for _, pod := range pods.GetItems() {
		ids[pod.GetId()] = pod.GetState() == runtimeapi.PodSandboxState_SANDBOX_READY
	}
	ofPod := &runtimeapi.ContainerFilter{PodSandboxId: podID}
	containers, err := s.cri.ListContainers(ctx, &runtimeapi.ListContainersRequest{Filter: ofPod})
	for _, c := range containers.GetContainers() {
		ids[c.GetId()] = c.GetState() == runtimeapi.ContainerState_CONTAINER_RUNNING
	}
	return ids, cmp.Or(podsErr, err)
}

// catchUpOn returns the step that a container awaits next.
func (s *steps) catchUpOn(ctx context.Context, c item) (awaits string, _ error) {
	reply, err := s.cri.ContainerStatus(ctx, &runtimeapi.ContainerStatusRequest{ContainerId: c.ContainerID})
	now := reply.GetStatus()
	if status.Code(err) == codes.NotFound { // it was removed by force, which kills it
		now = &runtimeapi.ContainerStatus{
			State: runtimeapi.ContainerState_CONTAINER_EXITED, ExitCode: 128 + int32(syscall.SIGKILL),
		}
	} else if err != nil {
		return c.Awaits, client.Plain(err)
	}
	if c.Awaits == trace.Started && now.GetStartedAt() != 0 {
		s.publish(ctx, c.Start, trace.Started, "process started")
		c.Awaits = trace.Exited
	}
	if now.GetState() != runtimeapi.ContainerState_CONTAINER_EXITED {
		return c.Awaits, nil
	}
	trace.Publish(ctx, s.node, trace.Exit(c.Start, int(now.GetExitCode())))
	return "", nil
}

func (s *steps) publish(ctx context.Context, scope trace.Scope, action, text string) {
	trace.Publish(ctx, s.node, trace.StepOf(scope, action, text))
}

// followEvents puts an exit in the trace when it happens, and not only when a client asks.
func (s *steps) followEvents() {
	ctx := context.Background()
	events, err := s.cri.GetContainerEvents(ctx, &runtimeapi.GetEventsRequest{})
	for err == nil {
		var e *runtimeapi.ContainerEventResponse
		if e, err = events.Recv(); e.GetContainerEventType() == runtimeapi.ContainerEventType_CONTAINER_STOPPED_EVENT {
			s.catchUpOrWarn(ctx, e.GetPodSandboxStatus().GetId())
		}
	}
	slog.Warn("the runtime sends no more events", "error", err)
}
