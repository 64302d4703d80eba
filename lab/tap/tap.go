// Package tap is where the lab attaches to the runtime. It implements the two
// observers that the runtime declares, and main.go plugs them in:
//
//	in the server:  client --> trace --> log --> faults --> clock --> view --> the CRI handler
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
	"crib/lab/trace"
	"crib/sandbox/layout"
)

// serverTap is the server.Observer.
type serverTap struct {
	node     *rpc.Client
	recorder *trace.Recorder
	runtime  *cri.Runtime // nil in a plugin
	clock    clock.Clock
	plugin   string // empty in the CRI server
}

// Server is the lab's server.NewObserver.
func Server(l layout.Layout, node *rpc.Client, runtime *cri.Runtime) (server.Observer, error) {
	t := serverTap{node: node, recorder: trace.NewRecorder(node), runtime: runtime, clock: clock.Of(l)}
	return t, t.clock.Join()
}

// Interceptors has the trace outermost, so that it records what the client sees, and the
// faults inside the log, so that a fault is logged and traced like a real failure.
func (t serverTap) Interceptors() ([]grpc.UnaryServerInterceptor, []grpc.StreamServerInterceptor) {
	return []grpc.UnaryServerInterceptor{t.traceUnary, logUnary, t.faultUnary, t.holdUnary, clockUnary, viewUnary},
		[]grpc.StreamServerInterceptor{t.traceStream, logStream, t.faultStream, clockStream, viewStream}
}
