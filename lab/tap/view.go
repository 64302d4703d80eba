package tap

import (
	"context"

	"github.com/opencontainers/runtime-spec/specs-go"
	"google.golang.org/grpc"
	kubelettypes "k8s.io/kubelet/pkg/types"

	"crib/cri"
	"crib/lab/nodeview"
	"crib/lab/trace"
)

// withView shows a kubelet only the pods that a kubelet has made, or it would stop those of "crib run" and crictl.
// And it shows those pods the node that the kubelet sees.
func (t serverTap) withView(ctx context.Context) context.Context {
	if callerOf(ctx).name != trace.Kubelet {
		return ctx
	}
	showNode := func(spec *specs.Spec) error { return nodeview.ShowTo(spec, t.clock) }
	return cri.View{Label: kubelettypes.KubernetesPodUIDLabel, EditSpec: showNode}.With(ctx)
}

func (t serverTap) viewUnary(
	ctx context.Context, request any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler,
) (any, error) {
	return handler(t.withView(ctx), request)
}

func (t serverTap) viewStream(
	service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handler grpc.StreamHandler,
) error {
	return handler(service, scopedStream{stream, t.withView(stream.Context())})
}
