package tap

import (
	"context"
	"fmt"
	"os"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"crib/cri/server"
	"crib/lab/fault"
	"crib/lab/trace"
)

func (t serverTap) faultUnary(
	ctx context.Context, request any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler,
) (any, error) {
	if !fault.Active(t.flags) {
		return handler(ctx, request)
	}
	work := func(ctx context.Context, isHit bool) (proto.Message, error) {
		reply, err := handler(ctx, request)
		message, _ := reply.(proto.Message)
		if isHit && t.plugin != nil {
			t.recordAnswer(ctx, request.(proto.Message), message, err)
		}
		return message, err
	}
	reply, err := fault.Inject(ctx, t.first, t.faultCall(ctx), work)
	return reply, server.StatusError(err)
}

// recordAnswer keeps what a plugin has really done, which the reply in the trace may not show.
// The runtime has steps of its own for that.
func (t serverTap) recordAnswer(ctx context.Context, request, reply proto.Message, err error) {
	result := status.Convert(err)
	if err != nil {
		reply = nil
	}
	text := strings.TrimSpace(fmt.Sprint("the plugin answers ", result.Code(), " ", result.Message()))
	answer := trace.StepOf(trace.ScopeOf(ctx), trace.Answered, text)
	answer.Code = result.Code().String()
	t.record(answer, reply, trace.SecretsOf(request))
}

func (t serverTap) faultStream(
	service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handler grpc.StreamHandler,
) error {
	// Wrap the stream even if there is no rule yet: one that is added later must reach its messages too.
	stream = faultedStream{stream, t, eventTargets{}}
	if !fault.Active(t.flags) {
		return handler(service, stream)
	}
	work := func(context.Context, bool) (proto.Message, error) { return nil, handler(service, stream) }
	_, err := fault.Inject(stream.Context(), t.first, t.faultCall(stream.Context()), work)
	return server.StatusError(err)
}

func (t serverTap) faultCall(ctx context.Context) fault.Call {
	call := fault.Call{Kubelet: callerOf(ctx).kubeletPID}
	if t.plugin == nil {
		call.Server = os.Getpid()
	}
	return call
}
