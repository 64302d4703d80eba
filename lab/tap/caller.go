package tap

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"

	"google.golang.org/grpc/peer"

	"crib/internal/rpc"
	"crib/lab/trace"
)

// Listener finds the name of each program that connects, such as "kubelet". It gives
// that as the connection's remote address, because gRPC passes the address on to every call.
func (serverTap) Listener(socket net.Listener) net.Listener { return namingListener{socket} }

// callerOf returns that name, in a call's interceptor.
func callerOf(ctx context.Context) string {
	if p, ok := peer.FromContext(ctx); ok {
		return p.Addr.String()
	}
	return ""
}

type namingListener struct{ net.Listener }

func (l namingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	// The pid of a caller outside the sandbox is 0, so its name is empty.
	pid, _ := rpc.PeerPID(conn.(syscall.Conn))
	name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
	return namedConn{conn, cmp.Or(strings.TrimSpace(string(name)), trace.UsersShell)}, nil
}

type namedConn struct {
	net.Conn
	name string
}

func (c namedConn) RemoteAddr() net.Addr { return &net.UnixAddr{Net: "unix", Name: c.name} }
