package tap

import (
	"context"
	"testing"

	"google.golang.org/grpc/peer"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/lab/nodeview"
	"crib/lab/trace"
)

func TestOnlyAKubeletSeesTheImageDisk(t *testing.T) {
	for name, want := range map[string]string{trace.Kubelet: nodeview.ImageDisk, "crictl": "/real"} {
		layer := &runtimeapi.FilesystemUsage{FsId: &runtimeapi.FilesystemIdentifier{Mountpoint: "/real"}}
		runtime := func(context.Context, any) (any, error) {
			return &runtimeapi.ListContainerStatsResponse{Stats: []*runtimeapi.ContainerStats{{}, {WritableLayer: layer}}}, nil
		}
		reply, err := imageDiskUnary(peer.NewContext(t.Context(), &peer.Peer{Addr: caller{name: name}}), nil, nil, runtime)
		if err != nil {
			t.Fatal(err)
		}
		stats := reply.(*runtimeapi.ListContainerStatsResponse).GetStats()
		if got := stats[1].GetWritableLayer().GetFsId().GetMountpoint(); got != want {
			t.Errorf("%s finds the layer on %s, want %s", name, got, want)
		}
	}
}
