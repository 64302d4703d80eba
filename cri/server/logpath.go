package server

import (
	"context"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/internal/rpc"
	"crib/sandbox/disk"
	"crib/sandbox/layout"
)

// userLogPath makes "crictl logs" work in the user's shell. crictl opens the status's log path itself, and
// the node's /var/log/pods has another path out there. Callers on the node get the path that they gave.
func userLogPath(l layout.Layout) grpc.UnaryServerInterceptor {
	return func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		reply, err := next(ctx, request)
		if reply, ok := reply.(*runtimeapi.ContainerStatusResponse); ok && reply.GetStatus() != nil && isOutside(ctx) {
			reply.Status.LogPath = disk.UserPath(l, reply.Status.LogPath)
		}
		return reply, err
	}
}

func isOutside(ctx context.Context) bool {
	caller, ok := peer.FromContext(ctx)
	if !ok {
		return false
	}
	_, outside := caller.LocalAddr.(outsideAddr)
	return outside
}

// outsideListener marks the connections that come from outside the sandbox. The mark
// is the type of their local address, because gRPC passes that on to every call.
type outsideListener struct{ net.Listener }

func (l outsideListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	unixConn := conn.(*net.UnixConn)
	if pid, _ := rpc.PeerPID(unixConn); pid == 0 {
		return outsideConn{unixConn}, nil
	}
	return conn, nil
}

type (
	outsideConn struct{ *net.UnixConn }
	outsideAddr struct{ net.Addr }
)

func (c outsideConn) LocalAddr() net.Addr { return outsideAddr{c.UnixConn.LocalAddr()} }
