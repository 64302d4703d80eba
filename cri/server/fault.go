package server

import (
	"context"

	"google.golang.org/grpc"

	"crib/lab/fault"
	"crib/sandbox/api"
)

// injector is the innermost interceptor, so a fault is logged and traced like a real failure.
type injector struct{ node *api.Client }

func (i injector) unary(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	if !fault.Armed() {
		return handler(ctx, request)
	}
	return fault.Inject(ctx, i.node, func(ctx context.Context) (any, error) { return handler(ctx, request) })
}

func (i injector) stream(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	if !fault.Armed() {
		return handler(service, stream)
	}
	_, err := fault.Inject(stream.Context(), i.node, func(context.Context) (any, error) { return nil, handler(service, stream) })
	return err
}
