package tap

import (
	"net"

	"google.golang.org/grpc"

	"crib/internal/rpc"
	"crib/sandbox/api"
)

// Plugins puts the calls between a kubelet and its plugins in the trace, and under the fault rules:
//
//	server := grpc.NewServer(plugins.ServerOptions(name)...)
//	server.Serve(plugins.Listener(socket))
type Plugins struct{ tap serverTap }

// NewPlugins is called once in a process.
func NewPlugins(node *rpc.Client, config api.Config) Plugins {
	return Plugins{newServerTap(node, config)}
}

// ServerOptions returns the options for a plugin's gRPC server. It asks for the name at each call, since a driver
// tells its own only when it registers.
func (p Plugins) ServerOptions(name func() string) []grpc.ServerOption {
	t := p.tap
	t.plugin = name
	return []grpc.ServerOption{
		grpc.ChainUnaryInterceptor(t.traceUnary, logUnary, t.faultUnary, t.holdUnary),
		grpc.ChainStreamInterceptor(t.traceStream, logStream, t.faultStream),
	}
}

// Listener wraps a plugin's unix socket, so that each call has a caller.
func (p Plugins) Listener(socket net.Listener) net.Listener { return p.tap.Listener(socket) }
