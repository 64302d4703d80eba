package tap

import (
	"context"

	"google.golang.org/grpc"

	"crib/cri/server"
	"crib/lab/fault"
)

func (t serverTap) faultUnary(
	ctx context.Context, request any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler,
) (any, error) {
	if !fault.Active() {
		return handler(ctx, request)
	}
	reply, err := fault.Inject(ctx, t.node, func(ctx context.Context) (any, error) { return handler(ctx, request) })
	return reply, server.StatusError(err)
}

func (t serverTap) faultStream(
	service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handler grpc.StreamHandler,
) error {
	if !fault.Active() {
		return handler(service, stream)
	}
	work := func(context.Context) (any, error) { return nil, handler(service, stream) }
	_, err := fault.Inject(stream.Context(), t.node, work)
	return server.StatusError(err)
}
