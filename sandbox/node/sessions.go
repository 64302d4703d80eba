package node

import (
	"context"
	"fmt"
	"io"
	"net"

	"crib/net/nodenet"
	"crib/sandbox/api"
	"crib/stream"
)

// streamsFor returns the streaming server with the observer's hooks for the call in ctx.
func (n *node) streamsFor(ctx context.Context) *stream.Server {
	return n.streams.With(n.observer.SessionHooks(ctx, sessions{n}))
}

func (n *node) execURL(ctx context.Context, request api.Exec) (string, error) {
	c, err := n.container(request.ID)
	if err != nil {
		return "", err
	}
	if err := c.CheckRunning(); err != nil {
		return "", err
	}
	return n.streamsFor(ctx).ExecURL(request.ID, request.Command, stream.Streams(request.Streams))
}

func (n *node) execSync(ctx context.Context, request api.Exec, stdout, stderr io.Writer) (int, error) {
	c, err := n.container(request.ID)
	if err != nil {
		return 0, err
	}
	return c.ExecSync(ctx, request.Command, request.Timeout, stdout, stderr)
}

func (n *node) attachURL(ctx context.Context, request api.Attach) (string, error) {
	c, err := n.container(request.ID)
	if err != nil {
		return "", err
	}
	if err := c.CheckAttach(request); err != nil {
		return "", err
	}
	return n.streamsFor(ctx).AttachURL(request.ID, stream.Streams(request.Streams))
}

func (n *node) portForwardURL(ctx context.Context, request api.PortForward) (string, error) {
	if _, err := n.pod(request.ID); err != nil {
		return "", err
	}
	return n.streamsFor(ctx).PortForwardURL(request.ID, request.Ports)
}

// sessions is the stream.Runtime: what happens when a client opens one of those URLs.
type sessions struct{ *node }

func (s sessions) Exec(ctx context.Context, id string, command []string, stdio stream.Stdio) (int, error) {
	c, err := s.container(id)
	if err != nil {
		return 0, err
	}
	return c.Exec(ctx, command, stdio)
}

func (s sessions) Attach(ctx context.Context, id string, stdio stream.Stdio) error {
	c, err := s.container(id)
	if err != nil {
		return err
	}
	return c.Attach(ctx, stdio)
}

func (s sessions) Dial(ctx context.Context, id string, port uint16) (*net.TCPConn, error) {
	p, err := s.pod(id)
	if err != nil {
		return nil, fmt.Errorf("pod %s: %w", id, stream.ErrPodGone)
	}
	return nodenet.DialLoopback(ctx, p.Network, port)
}
