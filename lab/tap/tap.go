// Package tap is where the lab attaches to the runtime. It implements the two
// observers that the runtime declares, and main.go plugs them in:
//
//	in the server:  client --> trace --> log --> faults --> clock --> image disk --> view --> the CRI, or another runtime
//	in the node:    each step and each session --> the trace's hub and the fault rules --> the machine
//
// Read tap.go for the server's side and node.go for the node's. plugin.go gives the kubelet's
// plugins the same interceptors as the server. Package calls says what kind of call each method is.
package tap

import (
	"google.golang.org/grpc"

	"crib/cri"
	"crib/cri/server"
	"crib/internal/rpc"
	"crib/lab/clock"
	"crib/lab/nodes"
	"crib/lab/runtimes"
	"crib/lab/spec"
	"crib/lab/trace"
	"crib/sandbox/api"
)

// serverTap is the server.Observer.
type serverTap struct {
	nodeName string
	first    *rpc.Client // the node that has the fault rules
	flags    trace.Flags
	recorder *trace.Recorder
	clock    clock.Clock
	// The tap of the CRI server has a runtime, and that of a plugin has the plugin's name.
	runtime interface {
		Identify(podID, containerID string) cri.Identity
	}
	plugin func() string
	other  *runtimes.Runtime // the runtime, if it is not crib's own

	hasImageDisk bool
}

func newServerTap(node *rpc.Client, config api.Config) serverTap {
	l := config.Layout
	return serverTap{
		nodeName: nodes.Name(config), first: rpc.NewClient(l.First().NodeSocket()), flags: trace.FlagsOf(l),
		recorder: trace.NewRecorder(node, trace.FlagsOf(l)), clock: clock.Of(l),
	}
}

// Server is the lab's server.NewObserver.
func Server(node *rpc.Client, runtime *cri.Runtime, images *cri.Images) (_ server.Observer, err error) {
	info := runtime.Node()
	t := newServerTap(node, info.Config)
	shape, err := spec.ShapeOf(info.Options)
	if err != nil {
		return nil, err
	}
	t.runtime, t.hasImageDisk = runtime, shape.ImageDisk != 0
	if err := t.clock.Join(); err != nil || !runtimes.Of(info.Options).Exists() {
		return t, err
	}
	t.other, err = runtimes.Start(node, runtime, images.Store())
	t.runtime = t.other
	return t, err
}

func (t serverTap) Register(server grpc.ServiceRegistrar) bool {
	if t.other != nil {
		t.other.Register(server)
	}
	return t.other != nil
}

// Interceptors has the trace outermost, so that it records what the client sees, and the
// faults inside the log, so that a fault is logged and traced like a real failure.
func (t serverTap) Interceptors() ([]grpc.UnaryServerInterceptor, []grpc.StreamServerInterceptor) {
	unary := []grpc.UnaryServerInterceptor{t.traceUnary, logUnary, t.faultUnary, t.holdUnary, clockUnary}
	stream := []grpc.StreamServerInterceptor{t.traceStream, logStream, t.faultStream, clockStream}
	if t.hasImageDisk {
		unary, stream = append(unary, imageDiskUnary), append(stream, imageDiskStream)
	}
	if t.other != nil {
		return append(unary, t.other.Unary), append(stream, t.other.Stream)
	}
	return append(unary, t.viewUnary), append(stream, t.viewStream)
}
