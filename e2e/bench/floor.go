package main

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"

	"google.golang.org/grpc"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/stream"
)

// idleRuntime is the floor for streams: crib's stream server in the client's own process, with
// no gRPC, container or pipe behind it. What is left is client-go, the framing and loopback TCP.
type idleRuntime struct {
	cri.RuntimeServiceClient // nil: the stream client makes only the calls below
	server                   *stream.Server
}

func newIdleRuntime(loadServer string) idleRuntime {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	server := stream.NewServer(noContainers{loadServer}, "http://"+listener.Addr().String())
	go func() { _ = server.Serve(listener) }()
	return idleRuntime{server: server}
}

func (r idleRuntime) Exec(_ context.Context, req *cri.ExecRequest, _ ...grpc.CallOption) (*cri.ExecResponse, error) {
	streams := stream.Streams{Stdin: req.GetStdin(), Stdout: true, TTY: req.GetTty()}
	url, err := r.server.ExecURL(req.GetContainerId(), req.GetCmd(), streams)
	return &cri.ExecResponse{Url: url}, err
}

func (r idleRuntime) PortForward(
	_ context.Context, req *cri.PortForwardRequest, _ ...grpc.CallOption,
) (*cri.PortForwardResponse, error) {
	url, err := r.server.PortForwardURL(req.GetPodSandboxId(), nil)
	return &cri.PortForwardResponse{Url: url}, err
}

// noContainers imitates each command that the stream client runs.
type noContainers struct{ loadServer string }

func (noContainers) Exec(_ context.Context, _ string, command []string, stdio stream.Stdio) (_ int, err error) {
	buffer := make([]byte, 256<<10)
	switch {
	case slices.Contains(command, "source"):
		_, err = io.CopyBuffer(stdio.Stdout, filler(streamBytes), buffer)
	case slices.Contains(command, "sink"):
		if _, err := io.CopyBuffer(new(counter), stdio.Stdin, buffer); err != nil {
			return 0, err
		}
		_, err = io.WriteString(stdio.Stdout, "ok\n")
	case slices.Contains(command, "cat"):
		_, err = io.Copy(stdio.Stdout, stdio.Stdin)
	}
	return 0, err
}

func (noContainers) Attach(context.Context, string, stream.Stdio) error { return errors.ErrUnsupported }

func (n noContainers) Dial(context.Context, string, uint16) (*net.TCPConn, error) {
	return net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(netip.MustParseAddrPort(n.loadServer)))
}
