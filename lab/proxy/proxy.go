// Package proxy passes the calls of a gRPC server on to another server. The first one's interceptors
// see each message decoded, as if it had handlers of its own.
package proxy

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/emptypb"

	"crib/internal/guard"
	"crib/lab/calls"
)

// NewServer returns a server that makes each of its calls on upstream. It decodes those of the services.
// Any other call passes as a stream of empty messages, whose bytes protobuf keeps as unknown fields.
func NewServer(upstream grpc.ClientConnInterface, services []calls.Service, options ...grpc.ServerOption) *grpc.Server {
	opaque := new(emptypb.Empty).ProtoReflect().Descriptor()
	server := grpc.NewServer(append(options, grpc.UnknownServiceHandler(streamHandler(upstream, opaque, opaque)))...)
	Register(server, upstream, services)
	return server
}

// Register gives a server handlers for the services, which make the same calls on upstream.
func Register(server grpc.ServiceRegistrar, upstream grpc.ClientConnInterface, services []calls.Service) {
	for _, service := range services {
		description := &grpc.ServiceDesc{ServiceName: service.Name}
		for i := range service.Methods().Len() {
			method := service.Methods().Get(i)
			name := string(method.Name())
			if method.IsStreamingServer() {
				description.Streams = append(description.Streams, grpc.StreamDesc{
					StreamName: name, ServerStreams: true, Handler: streamHandler(upstream, method.Input(), method.Output()),
				})
			} else {
				handler := unaryHandler(upstream, "/"+service.Name+"/"+name, method)
				description.Methods = append(description.Methods, grpc.MethodDesc{MethodName: name, Handler: handler})
			}
		}
		server.RegisterService(description, nil)
	}
}

// unaryHandler needs a server that has an interceptor.
func unaryHandler(
	upstream grpc.ClientConnInterface, name string, method protoreflect.MethodDescriptor,
) grpc.MethodHandler {
	pass := func(ctx context.Context, request any) (any, error) {
		reply := calls.NewMessage(method.Output()).Interface()
		if err := upstream.Invoke(outgoing(ctx), name, request, reply); err != nil {
			return nil, err
		}
		return reply, nil
	}
	return func(_ any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
		request := calls.NewMessage(method.Input()).Interface()
		if err := decode(request); err != nil {
			return nil, err
		}
		return intercept(ctx, request, &grpc.UnaryServerInfo{FullMethod: name}, pass)
	}
}

func streamHandler(
	upstream grpc.ClientConnInterface, request, reply protoreflect.MessageDescriptor,
) grpc.StreamHandler {
	return func(_ any, client grpc.ServerStream) error {
		ctx, cancel := context.WithCancel(outgoing(client.Context()))
		defer cancel()
		name, _ := grpc.MethodFromServerStream(client)
		server, err := upstream.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, name)
		if err != nil {
			return err
		}
		guard.Go(func() {
			if copyMessages(server, client, request) == nil { // after an error, the other direction ends with the reason
				_ = server.CloseSend()
			}
		})
		return copyMessages(client, server, reply)
	}
}

type stream interface {
	SendMsg(any) error
	RecvMsg(any) error
}

func copyMessages(to, from stream, of protoreflect.MessageDescriptor) error {
	for {
		message := calls.NewMessage(of).Interface()
		if err := from.RecvMsg(message); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := to.SendMsg(message); err != nil {
			return err
		}
	}
}

// outgoing passes the call's metadata on. Its deadline goes with the context.
func outgoing(ctx context.Context) context.Context {
	incoming, _ := metadata.FromIncomingContext(ctx)
	return metadata.NewOutgoingContext(ctx, incoming)
}
