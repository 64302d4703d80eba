package tap

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
	deviceplugin "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"crib/lab/calls"
	"crib/lab/fault"
	"crib/lab/trace"
)

func (t serverTap) traceUnary(
	ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler,
) (any, error) {
	scope, recordReply := t.recordCall(ctx, info.FullMethod, request.(proto.Message))
	reply, err := handler(scope.With(ctx), request)
	message, _ := reply.(proto.Message)
	recordReply(message, err)
	return reply, err
}

func (t serverTap) traceStream(
	service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler,
) error {
	scope, recordReply := t.recordCall(stream.Context(), info.FullMethod, nil)
	err := handler(service, scopedStream{stream, scope.With(stream.Context())})
	recordReply(nil, err)
	return err
}

// scopedStream gives a streamed call's handler a context that carries more, such as the scope.
type scopedStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s scopedStream) Context() context.Context { return s.ctx }

// recordCall records a request, and returns its scope and a function to record its reply.
func (t serverTap) recordCall(
	ctx context.Context, fullMethod string, request proto.Message,
) (trace.Scope, func(reply proto.Message, err error)) {
	scope := trace.Scope{
		Node: t.nodeName, Call: t.recorder.NextCall(), Method: path.Base(fullMethod), Caller: callerOf(ctx).name,
	}
	scope, env := t.identify(scope, request)
	switch r := request.(type) {
	case *deviceplugin.RegisterRequest:
		scope.Plugin = fmt.Sprintf("%.512s", r.GetResourceName())
	case *cri.CreateContainerRequest:
		env = r.GetConfig().GetEnvs()
	case *cri.ExecSyncRequest:
		scope.Probe = scope.Caller == trace.Kubelet && r.GetTimeout() > 0 // a hook has no timeout
	}
	byHand := scope.Caller == trace.UsersShell || scope.Caller == "crictl"
	polling := calls.IsQuery(scope.Method) && !byHand
	call := trace.Event{Kind: trace.Call, From: trace.Client, To: trace.Server, Scope: scope, Polling: polling}
	t.record(call, request, env)

	start := time.Now()
	return scope, func(reply proto.Message, err error) {
		if err != nil {
			reply = nil
		}
		result := status.Convert(err)
		scope, _ := t.identify(scope, reply) // the reply to a Run or a Create has the new id
		t.record(trace.Event{
			Kind: trace.Reply, From: trace.Server, To: trace.Client, Scope: scope,
			Polling: polling && err == nil,
			Code:    result.Code().String(),
			Text:    result.Message(),
			TookMS:  float64(time.Since(start).Microseconds()) / 1000,
		}, reply, env)
	}
}

// record adds an event to the trace. While there are fault rules it does so at once and not in a batch, since a rule
// may kill this process at its next call.
func (t serverTap) record(e trace.Event, message proto.Message, env []*cri.KeyValue) {
	t.recorder.Record(e, message, env, fault.Active(t.flags))
}

// identify adds to scope the pod, the container and the image that a request or a reply is about.
// It also returns what is secret about it, such as that container's variables.
func (t serverTap) identify(scope trace.Scope, message proto.Message) (trace.Scope, []*cri.KeyValue) {
	if t.plugin != nil { // no call of a plugin names a pod
		scope.Plugin = cmp.Or(scope.Plugin, fmt.Sprintf("%.512s", t.plugin()))
		return scope, trace.SecretsOf(message)
	}
	named := calls.TargetOf(message)
	found := t.runtime.Identify(named.PodID, named.ContainerID)
	scope.Pod = cmp.Or(found.PodID, scope.Pod)
	scope.PodName = cmp.Or(found.PodName, named.PodName, scope.PodName)
	scope.Namespace = cmp.Or(found.Namespace, named.Namespace, scope.Namespace)
	scope.Container = cmp.Or(found.ContainerID, scope.Container)
	scope.ContainerName = cmp.Or(found.ContainerName, named.ContainerName, scope.ContainerName)
	// Cut the name, since the scope travels in an HTTP header. No valid one is this long.
	scope.Image = fmt.Sprintf("%.512s", cmp.Or(scope.Image, named.Image, found.Image))
	return scope, found.Env
}
