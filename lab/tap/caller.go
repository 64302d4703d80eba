package tap

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
	"google.golang.org/grpc/peer"

	"crib/internal/rpc"
	"crib/lab/roles"
	"crib/lab/trace"
	"crib/sandbox/process/proctable"
)

// Listener wraps the socket to find out which program makes each connection. It stores that as the connection's remote
// address, because gRPC passes the address on to every call.
func (serverTap) Listener(socket net.Listener) net.Listener { return namingListener{socket} }

// caller is a net.Addr that describes the program at the other end of a connection.
type caller struct {
	name       string
	kubeletPID int // of the process that the machine started, which may be a --wrap command; 0 for other callers
}

func (caller) Network() string  { return "unix" }
func (c caller) String() string { return c.name }

// callerOf returns the caller of the gRPC call in ctx.
func callerOf(ctx context.Context) (c caller) {
	if p, ok := peer.FromContext(ctx); ok {
		c, _ = p.Addr.(caller)
	}
	return c
}

func callerWithPID(pid int) caller {
	if pid == 0 { // it is outside the sandbox
		return caller{name: trace.UsersShell}
	}
	// A kubelet's binary may have any name, but it is in a session that the machine has started.
	leader, err := unix.Getsid(pid)
	if err == nil && processName(proctable.Parent(leader)) == string(roles.Machine) {
		return caller{trace.Kubelet, leader}
	}
	return caller{name: cmp.Or(processName(pid), trace.UsersShell)}
}

// processName returns "" if there is no such process.
func processName(pid int) string {
	name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
	return strings.TrimSpace(string(name))
}

type namingListener struct{ net.Listener }

func (l namingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	pid, _ := rpc.PeerPID(conn.(syscall.Conn))
	return From(pid, conn), nil
}

// From makes a process the caller of each call on a connection.
func From(pid int, conn net.Conn) net.Conn { return namedConn{conn, callerWithPID(pid)} }

type namedConn struct {
	net.Conn
	caller caller
}

func (c namedConn) RemoteAddr() net.Addr { return c.caller }
