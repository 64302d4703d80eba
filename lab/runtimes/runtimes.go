// Package runtimes runs a sandbox's pods on the user's own containerd, behind the same tap as crib's runtime.
//
//	kubelet --> the tap --> Runtime --CRI--> containerd --> shim --> OCIName --> runc or crun
//	                           |                 +--> CNIName --> the node's network
//	                           +--> steps, for the trace     +--> the registry of crib's image store
//
// It reaches the other runtime only through the CRI socket. All that is particular to containerd is in containerd.go.
//
// Read runtimes.go first, then containerd.go and steps.go.
package runtimes

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/cri"
	"crib/cri/client"
	"crib/cri/server"
	"crib/images"
	"crib/internal/cause"
	"crib/internal/guard"
	"crib/internal/rpc"
	"crib/lab/calls"
	"crib/lab/clock"
	"crib/lab/proxy"
	"crib/sandbox/api"
)

// startTimeout is how long the runtime may take to answer.
const startTimeout = time.Minute

// Runtime is another runtime, from its start until the end of this process, which is the CRI server.
type Runtime struct {
	*steps
	own     *cri.Runtime
	cri     *client.CRI
	clock   clock.Clock
	images  *importer
	closing atomic.Bool // the sandbox is shutting down
}

// Start returns once the runtime answers. The two end together: it is killed with this process, and its end is ours.
func Start(node *rpc.Client, own *cri.Runtime, store *images.Store) (*Runtime, error) {
	info := own.Node()
	programs := Of(info.Options)
	r, err := start(node, own, store, info, programs)
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", programs.Runtime.Path, err)
	}
	return r, nil
}

func start(node *rpc.Client, own *cri.Runtime, store *images.Store, info api.NodeInfo, p Programs) (*Runtime, error) {
	if info.IDs.Mode == api.SingleID {
		return nil, cause.Unsupported.Errorf("it needs subordinate ids: %s", info.IDs.WhySingle)
	}
	conn, err := client.Dial(socket)
	if err != nil {
		return nil, err
	}
	r := &Runtime{own: own, cri: conn, clock: clock.Of(info.Layout)}
	if r.steps, err = loadSteps(node, conn, info); err != nil {
		return nil, err
	}
	if r.images, err = newImporter(conn, store, info); err != nil {
		return nil, err
	}
	cmd, err := prepareContainerd(node, info, p, r.images.registry.address)
	if err != nil {
		return nil, err
	}
	ended := run(cmd, r.clock)
	if err := r.awaitAnswer(ended); err != nil {
		return nil, fmt.Errorf("%w; its log is %s", err, logFile(info.Layout))
	}
	guard.Go(func() {
		slog.Error("the runtime has ended", "error", <-ended, "log", logFile(info.Layout))
		os.Exit(1) // the node starts another server, and so another runtime
	})
	guard.Go(r.followEvents)
	return r, r.serveCalls(info.Layout)
}

func (r *Runtime) awaitAnswer(ended <-chan error) error {
	defer r.clock.Hold(clock.Works).Close()
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	for {
		_, err := r.cri.Version(ctx, &runtimeapi.VersionRequest{})
		if err == nil {
			return r.catchUp(ctx, "")
		}
		select {
		case err := <-ended:
			return fmt.Errorf("it has ended: %w", err)
		case <-ctx.Done():
			return fmt.Errorf("it has not answered in %v: %w", startTimeout, client.Plain(err))
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// Register gives a server handlers that pass each call of the CRI on.
func (r *Runtime) Register(server grpc.ServiceRegistrar) {
	proxy.Register(server, r.cri, calls.OfRuntime())
}

// Unary is the innermost interceptor, and so sees only what the runtime really does.
func (r *Runtime) Unary(
	ctx context.Context, request any, info *grpc.UnaryServerInfo, pass grpc.UnaryHandler,
) (any, error) {
	method := path.Base(info.FullMethod)
	if r.closing.Load() && calls.Named(method).Effect == calls.Change {
		return nil, server.StatusError(cause.Unavailable.Errorf("the sandbox is shutting down"))
	}
	if err := r.before(ctx, request); err != nil {
		return nil, server.StatusError(err)
	}
	reply, err := pass(ctx, request)
	if _, isNewPod := reply.(*runtimeapi.RunPodSandboxResponse); isNewPod {
		err = r.putOnClock()
	}
	r.measureWithoutCgroup(ctx, reply)
	// The caller must not learn of anything before the trace has it, or an invariant could find the effect
	// before its cause.
	r.after(context.WithoutCancel(ctx), method, request, reply)
	return reply, server.StatusError(err)
}

func (r *Runtime) before(ctx context.Context, request any) (err error) {
	switch request := request.(type) {
	case *runtimeapi.UpdateRuntimeConfigRequest: // the pods' addresses come from crib's network
		_, err = r.own.UpdateRuntimeConfig(ctx, request)
	case *runtimeapi.StartContainerRequest:
		err = r.starting(ctx)
	default:
		err = r.images.before(ctx, request)
	}
	return err
}

// Stream is Unary for a call with many replies.
func (r *Runtime) Stream(
	service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, pass grpc.StreamHandler,
) error {
	return pass(service, tracedStream{stream, r})
}

type tracedStream struct {
	grpc.ServerStream
	runtime *Runtime
}

func (s tracedStream) SendMsg(message any) error {
	s.runtime.measureWithoutCgroup(s.Context(), message)
	s.runtime.catchUpOrWarn(s.Context(), "")
	return s.ServerStream.SendMsg(message)
}
