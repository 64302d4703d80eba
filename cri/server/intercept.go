package server

import (
	"context"
	"fmt"
	"log/slog"
	"path"
	"runtime/debug"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"crib/cri"
	"crib/cri/client"
	"crib/internal/cause"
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

func interceptUnary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (reply any, err error) {
	defer conclude(info.FullMethod, time.Now(), &err)
	return handler(ctx, request)
}

func interceptStream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) (err error) {
	defer conclude(info.FullMethod, time.Now(), &err)
	return handler(service, stream)
}

func interceptIntake(name string, job func() error) (err error) {
	defer func() { err = client.Plain(err) }()
	defer conclude(name, time.Now(), &err)
	return cri.SortImageError(job())
}

// conclude is the one place where a call is logged and its error gets a gRPC code.
func conclude(fullMethod string, start time.Time, err *error) {
	method := path.Base(fullMethod)
	if failure := recover(); failure != nil {
		slog.Error("panic", "method", method, "value", failure, "stack", string(debug.Stack()))
		*err = fmt.Errorf("a bug in crib: %v", failure)
	}
	if *err == nil {
		if changesState(method) {
			slog.Info(method, "took", time.Since(start).Round(10*time.Microsecond))
		}
		return
	}
	if _, hasCode := status.FromError(*err); !hasCode {
		*err = status.Error(grpcCodes[cause.Of(*err)], (*err).Error())
	}
	s := status.Convert(*err)
	slog.Warn(method, "code", s.Code(), "error", s.Message())
}

// changesState keeps the kubelet's polling out of the log.
func changesState(method string) bool {
	for _, verb := range []string{"Run", "Create", "Start", "Stop", "Remove", "Pull", "Load", "Update"} {
		if strings.HasPrefix(method, verb) && method != "RuntimeConfig" {
			return true
		}
	}
	return false
}
