package server

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"path"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"crib/cri"
	"crib/lab/trace"
	"crib/sandbox/api"
)

// tracer is the outermost interceptor, so it records what the client sees.
type tracer struct {
	*trace.Recorder
	runtime *cri.Runtime
}

func (t tracer) unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	scope, finish := t.begin(ctx, info.FullMethod, request.(proto.Message))
	reply, err := handler(scope.With(ctx), request)
	message, _ := reply.(proto.Message)
	finish(message, err)
	return reply, err
}

// stream records the start and the end of a streamed call, but not its messages.
func (t tracer) stream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	scope, finish := t.begin(stream.Context(), info.FullMethod, nil)
	err := handler(service, scopedStream{stream, scope.With(stream.Context())})
	finish(nil, err)
	return err
}

type scopedStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s scopedStream) Context() context.Context { return s.ctx }

func (t tracer) begin(ctx context.Context, fullMethod string, request proto.Message) (trace.Scope, func(proto.Message, error)) {
	scope := trace.Scope{Call: t.NextCall(), Method: path.Base(fullMethod)}
	if p, ok := peer.FromContext(ctx); ok {
		scope.Caller = p.Addr.String()
	}
	t.runtime.Identify(&scope, request)
	polling := trace.OnlyAsks(scope.Method) && scope.Caller != trace.UsersShell && scope.Caller != "crictl"
	t.Record(trace.Event{Kind: trace.Call, From: trace.Client, To: trace.Server, Scope: scope, Polling: polling}, request)

	began := time.Now()
	return scope, func(reply proto.Message, err error) {
		result := status.Convert(err)
		e := trace.Event{
			Kind: trace.Reply, From: trace.Server, To: trace.Client, Scope: scope, Polling: polling && err == nil,
			Code: result.Code().String(), Text: result.Message(), TookMS: float64(time.Since(began).Microseconds()) / 1000,
		}
		if err != nil {
			reply = nil
		}
		t.runtime.Identify(&e.Scope, reply)
		t.Record(e, reply)
	}
}

// namingListener gives each connection the caller's name as its address, which gRPC passes on to the calls.
type namingListener struct{ net.Listener }

type namedConn struct {
	net.Conn
	name string
}

func (c namedConn) RemoteAddr() net.Addr { return &net.UnixAddr{Net: "unix", Name: c.name} }

func (l namingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	pid, _ := api.PeerPID(conn.(*net.UnixConn)) // 0 from outside the sandbox, and there is no /proc/0
	name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
	return namedConn{conn, cmp.Or(strings.TrimSpace(string(name)), trace.UsersShell)}, nil
}
