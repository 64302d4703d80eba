package server

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"crib/internal/cause"
	"crib/internal/guard"
)

var grpcCodes = map[cause.Kind]codes.Code{
	cause.Internal:    codes.Internal,
	cause.Invalid:     codes.InvalidArgument,
	cause.NotFound:    codes.NotFound,
	cause.Exists:      codes.AlreadyExists,
	cause.WrongState:  codes.FailedPrecondition,
	cause.Exhausted:   codes.ResourceExhausted,
	cause.Unsupported: codes.Unimplemented,
	cause.Timeout:     codes.DeadlineExceeded,
	cause.Canceled:    codes.Canceled,
	cause.Denied:      codes.PermissionDenied,
	cause.Unavailable: codes.Unavailable,
	cause.Corrupt:     codes.DataLoss,
}

// StatusError gives err the gRPC code of its kind, unless it is nil or has a code already.
func StatusError(err error) error {
	if _, hasCode := status.FromError(err); hasCode {
		return err
	}
	code, known := grpcCodes[cause.Of(err)]
	if !known {
		code = codes.Internal
	}
	return status.Error(code, err.Error())
}

// statusUnary is the innermost interceptor. It turns a handler's error, or its panic, into a gRPC status.
func statusUnary(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	var reply any
	err := guard.Run(func() (err error) {
		reply, err = handler(ctx, request)
		return err
	})
	return reply, StatusError(err)
}

// statusStream is statusUnary for a call with many replies.
func statusStream(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	return StatusError(guard.Run(func() error { return handler(service, stream) }))
}
