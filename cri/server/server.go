// Package server is the process that answers on the CRI socket. The node starts
// it, and starts another whenever it ends.
package server

import (
	"context"
	"fmt"
	"syscall"

	"google.golang.org/grpc"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/cri"
	"crib/cri/intake"
	"crib/lab/trace"
	"crib/sandbox/api"
	"crib/sandbox/launch"
	"crib/sandbox/layout"
)

// maxMessage is what the kubelet and crictl use too.
const maxMessage = 16 << 20

// Main runs the server.
func Main() error { return launch.Serve(listen) }

func listen(l layout.Layout) (serve func() error, err error) {
	// When a node is killed, its lock is free a moment before its server has died too.
	data, err := syscall.Open(l.Data, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err == nil {
		err = syscall.Flock(data, syscall.LOCK_EX)
	}
	if err != nil {
		return nil, fmt.Errorf("lock %s: %w", l.Data, err)
	}
	ctx, node := context.Background(), api.NewClient(l.NodeSocket())
	recorder, err := trace.NewRecorder(ctx, node)
	if err != nil {
		return nil, err
	}
	runtime, images, err := cri.Open(ctx, node)
	if err != nil {
		return nil, err
	}
	traced, faults := tracer{recorder, runtime}, injector{node}
	server := grpc.NewServer(
		grpc.MaxRecvMsgSize(maxMessage), grpc.MaxSendMsgSize(maxMessage),
		grpc.ChainUnaryInterceptor(traced.unary, interceptUnary, faults.unary),
		grpc.ChainStreamInterceptor(traced.stream, interceptStream, faults.stream),
	)
	runtimeapi.RegisterRuntimeServiceServer(server, runtime)
	runtimeapi.RegisterImageServiceServer(server, images)
	// The CRI socket comes last: once it answers, both do.
	private, err := launch.Listen(l.ImageSocket())
	if err != nil {
		return nil, err
	}
	go intake.Server{Store: images.Store(), Intercept: interceptIntake}.Serve(private)
	listener, err := launch.Listen(l.CRISocket())
	return func() error { return server.Serve(namingListener{listener}) }, err
}
