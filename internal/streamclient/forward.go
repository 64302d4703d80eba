// Package streamclient sets up client-go's port-forwarder, the one in "kubectl port-forward",
// for the demo, the benchmark and the tests.
package streamclient

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
)

const loopback = "127.0.0.1"

// Transport is SPDY or Tunnel. It is a function, not a flag, so that a program links only the one that it uses.
type Transport func(*url.URL) (httpstream.Dialer, error)

// SPDY upgrades the connection to SPDY.
func SPDY(target *url.URL) (httpstream.Dialer, error) {
	transport, upgrader, err := spdy.RoundTripperFor(&rest.Config{})
	if err != nil {
		return nil, err
	}
	return spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, target), nil
}

// Tunnel upgrades the connection to a WebSocket, and speaks SPDY inside that.
func Tunnel(target *url.URL) (httpstream.Dialer, error) {
	return portforward.NewSPDYOverWebsocketDialerForStreaming(target, &rest.Config{})
}

// Forwarder is a running port-forward session.
type Forwarder struct {
	// LocalPorts maps each of the pod's ports to the loopback port that leads to it.
	LocalPorts map[uint16]uint16
	// Ended receives the session's result, once.
	Ended <-chan error
}

// Forward opens the URL that a PortForward call returned, and listens on a free
// loopback port for each of podPorts. The session lasts until ctx ends.
func Forward(ctx context.Context, transport Transport, address string, podPorts ...uint16) (*Forwarder, error) {
	target, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	dialer, err := transport(target)
	if err != nil {
		return nil, err
	}
	var specs []string
	for _, port := range podPorts {
		specs = append(specs, fmt.Sprint("0:", port)) // local port 0 lets the kernel choose
	}
	ready, ended := make(chan struct{}), make(chan error, 1)
	client, err := portforward.NewOnAddressesForStreamingWithContext(
		ctx, dialer, []string{loopback}, specs, ready, nil, nil)
	if err != nil {
		return nil, err
	}
	go func() { ended <- client.ForwardPorts() }()
	select {
	case err := <-ended:
		return nil, fmt.Errorf("forward a port: %w", err)
	case <-ready:
	}
	ports, err := client.GetPorts()
	if err != nil {
		return nil, err
	}
	f := &Forwarder{LocalPorts: map[uint16]uint16{}, Ended: ended}
	for _, port := range ports {
		f.LocalPorts[port.Remote] = port.Local
	}
	return f, nil
}

// Address returns the local host:port that leads to podPort.
func (f *Forwarder) Address(podPort uint16) string {
	return fmt.Sprintf("%s:%d", loopback, f.LocalPorts[podPort])
}
