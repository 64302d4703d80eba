// Package server is the process that answers on the CRI socket. The node starts
// it, and starts another whenever it ends.
package server

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"

	"golang.org/x/sys/unix"
	"google.golang.org/grpc"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/cri"
	"crib/internal/intake"
	"crib/sandbox/api"
	"crib/sandbox/initproc"
	"crib/sandbox/launch"
	"crib/sandbox/layout"
)

// maxMessage is what the kubelet and crictl use too.
const maxMessage = 16 << 20

// Main runs the server.
func Main() error {
	// The server runs Docker's credential helpers, which need none of its files.
	if err := unix.CloseRange(initproc.BinaryFD, ^uint(0), unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return fmt.Errorf("close_range: %w", err)
	}
	node := os.NewFile(launch.ServerSocketFD, "node")
	var l layout.Layout
	if err := json.NewDecoder(node).Decode(&l); err != nil {
		return fmt.Errorf("hear from the node: %w", err)
	}
	server, listener, err := start(l)
	launch.Report(node, err)
	if err != nil {
		return err
	}
	return server.Serve(listener)
}

func start(l layout.Layout) (*grpc.Server, net.Listener, error) {
	runtime, images, err := cri.Open(context.Background(), api.NewClient(l.NodeSocket()))
	if err != nil {
		return nil, nil, err
	}
	server := grpc.NewServer(
		grpc.MaxRecvMsgSize(maxMessage), grpc.MaxSendMsgSize(maxMessage),
		grpc.UnaryInterceptor(interceptUnary), grpc.StreamInterceptor(interceptStream),
	)
	runtimeapi.RegisterRuntimeServiceServer(server, runtime)
	runtimeapi.RegisterImageServiceServer(server, images)
	// The CRI socket comes last: once it answers, both do.
	private, err := launch.Listen(l.ImageSocket())
	if err != nil {
		return nil, nil, err
	}
	go intake.Server{Store: images.Store(), Intercept: interceptIntake}.Serve(private)
	listener, err := launch.Listen(l.CRISocket())
	return server, listener, err
}
