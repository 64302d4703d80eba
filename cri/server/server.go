// Package server is the process that answers on the CRI socket. The node starts
// it, and starts another whenever it ends. Read server.go first.
package server

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"syscall"

	"google.golang.org/grpc"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/cri"
	"crib/cri/intake"
	"crib/internal/guard"
	"crib/internal/rpc"
	"crib/sandbox/launch"
	"crib/sandbox/layout"
)

// maxMessage is the limit that the kubelet and crictl have too.
const maxMessage = 16 << 20

// Observer sees every call that the server gets, and may delay it or change its result.
type Observer interface {
	// Interceptors go around the handlers, whose errors have their gRPC codes by then.
	Interceptors() ([]grpc.UnaryServerInterceptor, []grpc.StreamServerInterceptor)
	// Job runs a pull or a load that a command asks for outside the CRI.
	Job(name string, run func() error) error
	// Listener may wrap the CRI socket, to learn who connects.
	Listener(net.Listener) net.Listener
	// Register may give the server other handlers of the CRI than crib's own, and then returns true.
	Register(grpc.ServiceRegistrar) bool
}

// NewObserver is called once in each server, before its first call.
type NewObserver func(node *rpc.Client, runtime *cri.Runtime, images *cri.Images) (Observer, error)

// Main runs the server.
func Main(newObserver NewObserver) error {
	return launch.Serve(func(l layout.Layout) (func() error, error) { return listen(l, newObserver) })
}

func listen(l layout.Layout, newObserver NewObserver) (serve func() error, err error) {
	if err := lockData(l); err != nil {
		return nil, fmt.Errorf("lock %s: %w", l.Data, err)
	}
	node := rpc.NewClient(l.NodeSocket())
	runtime, images, err := cri.Open(context.Background(), node)
	if err != nil {
		return nil, err
	}
	observer, err := newObserver(node, runtime, images)
	if err != nil {
		return nil, err
	}
	unary, streamed := observer.Interceptors()
	server := grpc.NewServer(
		grpc.MaxRecvMsgSize(maxMessage), grpc.MaxSendMsgSize(maxMessage),
		grpc.ChainUnaryInterceptor(append(unary, userLogPath(l), statusUnary)...),
		grpc.ChainStreamInterceptor(append(streamed, statusStream)...),
	)
	if !observer.Register(server) {
		runtimeapi.RegisterRuntimeServiceServer(server, runtime)
		runtimeapi.RegisterImageServiceServer(server, images)
	}

	// The CRI socket comes last, so that a command which has waited for it can use both.
	if err := serveIntake(l, images, observer); err != nil {
		return nil, err
	}
	listener, err := launch.Listen(l.CRISocket())
	if err != nil {
		return nil, err
	}
	return func() error { return server.Serve(observer.Listener(outsideListener{listener})) }, nil
}

// lockData waits for the server of an earlier node to end. When a node is killed, the next
// can start a moment before the kernel has ended the old one's server. The lock is never released.
func lockData(l layout.Layout) error {
	data, err := syscall.Open(l.Data, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	return syscall.Flock(data, syscall.LOCK_EX)
}

func serveIntake(l layout.Layout, images *cri.Images, observer Observer) error {
	listener, err := launch.Listen(l.ImageSocket())
	if err != nil {
		return err
	}
	intercept := func(name string, job func() error) error { return observer.Job(name, guard.ErrFunc(job)) }
	handler := intake.Server{Store: images.Store(), Intercept: intercept}.Handler()
	guard.Go(func() {
		err := http.Serve(listener, handler)
		slog.Error("cannot accept a pull or a load", "error", err)
	})
	return nil
}
