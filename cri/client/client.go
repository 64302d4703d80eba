// Package client is what crib's own commands use to talk to a sandbox. They use
// what crictl uses: the CRI socket, and client-go for the streams.
package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

// CRI is a connection to the CRI's two services, for runtime and images.
type CRI struct {
	cri.RuntimeServiceClient
	cri.ImageServiceClient
	*grpc.ClientConn
}

// Dial returns a client of the CRI socket. It does not connect until the first call is made.
func Dial(socket string) (*CRI, error) {
	conn, err := grpc.NewClient("passthrough:///crib",
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithConnectParams(grpc.ConnectParams{ // a server restarts in far less than gRPC's default second
			Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1, MaxDelay: time.Second},
			MinConnectTimeout: 20 * time.Second,
		}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(16<<20)),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		}))
	if err != nil {
		return nil, err
	}
	return &CRI{cri.NewRuntimeServiceClient(conn), cri.NewImageServiceClient(conn), conn}, nil
}

// Plain strips an error of gRPC's "rpc error: code = ..." wording.
func Plain(err error) error {
	if s, ok := err.(interface{ GRPCStatus() *status.Status }); ok {
		return errors.New(s.GRPCStatus().Message())
	}
	return err
}

// Stream opens the URL from Exec or Attach, and returns when the session ends.
func Stream(ctx context.Context, address string, options remotecommand.StreamOptions) error {
	parsed, err := url.Parse(address)
	if err != nil {
		return err
	}
	executor, err := remotecommand.NewSPDYExecutor(&rest.Config{}, http.MethodPost, parsed)
	if err != nil {
		return fmt.Errorf("open %s: %w", address, err)
	}
	return executor.StreamWithContext(ctx, options)
}
