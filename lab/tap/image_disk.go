package tap

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/lab/nodeview"
	"crib/lab/trace"
)

// imageDiskUnary tells a kubelet that the images and the containers' layers are on the node's image disk.
// Other callers learn where the files really are.
func imageDiskUnary(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	reply, err := handler(ctx, request)
	if err == nil && callerOf(ctx).name == trace.Kubelet {
		moveToImageDisk(reply.(proto.Message).ProtoReflect())
	}
	return reply, err
}

// imageDiskStream does the same for each message of a streamed call.
func imageDiskStream(
	service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handler grpc.StreamHandler,
) error {
	if callerOf(stream.Context()).name == trace.Kubelet {
		stream = movedStream{stream}
	}
	return handler(service, stream)
}

type movedStream struct{ grpc.ServerStream }

func (s movedStream) SendMsg(message any) error {
	moveToImageDisk(message.(proto.Message).ProtoReflect())
	return s.ServerStream.SendMsg(message)
}

// moveToImageDisk changes each file system that a message names. The runtime makes those anew for every reply.
func moveToImageDisk(message protoreflect.Message) {
	if id, ok := message.Interface().(*runtimeapi.FilesystemIdentifier); ok {
		id.Mountpoint = nodeview.ImageDisk
		return
	}
	message.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case field.Message() == nil, field.IsMap(): // none of the CRI's maps holds a file system
		case field.IsList():
			for i := range value.List().Len() {
				moveToImageDisk(value.List().Get(i).Message())
			}
		default:
			moveToImageDisk(value.Message())
		}
		return true
	})
}
