package tap

import (
	"context"
	"path"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"crib/cri/server"
	"crib/lab/calls"
	"crib/lab/clock"
)

// holdUnary keeps time from jumping while a call does its work. A fault that delays the call is outside it.
func (t serverTap) holdUnary(
	ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler,
) (any, error) {
	switch method := path.Base(info.FullMethod); {
	case method == "StopContainer", method == "ExecSync":
		defer t.clock.Hold(clock.AwaitsContainer).Close()
	case !calls.IsQuery(method), t.plugin != nil: // a user's driver may not be on the clock
		defer t.clock.Hold(clock.Works).Close()
	}
	return handler(ctx, request)
}

// clockUnary makes a reply's timestamps those of the node's clock, which "crib node clock" steps.
// The runtime itself takes no step, so a timestamp maps to the same value whenever it is asked for.
func clockUnary(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	reply, err := handler(ctx, request)
	if err != nil {
		return reply, err
	}
	return onNodeClock(reply)
}

// clockStream does the same for each message of a streamed call.
func clockStream(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	return handler(service, clockedStream{stream})
}

type clockedStream struct{ grpc.ServerStream }

func (s clockedStream) SendMsg(message any) error {
	message, err := onNodeClock(message)
	if err != nil {
		return err
	}
	return s.ServerStream.SendMsg(message)
}

func onNodeClock(message any) (any, error) {
	steps, err := clock.ReadSteps()
	if len(steps) == 0 {
		return message, server.StatusError(err)
	}
	stepped := proto.Clone(message.(proto.Message)) // parts of it may be the runtime's own
	stepTimestamps(stepped.ProtoReflect(), steps)
	return stepped, nil
}

// stepTimestamps changes a message, and those in it. Range skips a timestamp of zero, which means "not yet".
func stepTimestamps(message protoreflect.Message, steps clock.Steps) {
	message.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case isTimestamp(field):
			message.Set(field, protoreflect.ValueOfInt64(steps.At(time.Unix(0, value.Int())).UnixNano()))
		case field.Message() == nil, field.IsMap(): // none of the CRI's maps holds a timestamp
		case field.IsList():
			for i := range value.List().Len() {
				stepTimestamps(value.List().Get(i).Message(), steps)
			}
		default:
			stepTimestamps(value.Message(), steps)
		}
		return true
	})
}

// isTimestamp goes by the name, since the CRI has no type for a time.
func isTimestamp(field protoreflect.FieldDescriptor) bool {
	switch field.Name() {
	case "created_at", "started_at", "finished_at", "timestamp":
		return field.Kind() == protoreflect.Int64Kind
	}
	return false
}
