package slirp

import (
	"log/slog"
	"net"
	"time"

	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/adapters/gonet"
	"gvisor.dev/gvisor/pkg/tcpip/stack"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"
	"gvisor.dev/gvisor/pkg/waiter"

	"crib/internal/guard"
	"crib/net/internal/relay"
)

const (
	maxConnections = 8192
	dialTimeout    = 2 * time.Minute // about as long as Linux repeats a SYN
	keepaliveIdle  = time.Minute     // idle time before the first probe, which finds out whether the pod is gone
	maxWindow      = 2 << 20
	// A pod can fill its connections' buffers, which are the node's memory. So only
	// some connections have large ones. The rest have smallBuffer each way.
	maxLargeBuffers = 64
	smallBuffer     = 128 << 10
)

type tcpForwarder struct {
	config                    Config
	connections, largeBuffers relay.Quota
}

// forwardTCP makes the stack forward TCP. The receive window is limited to the
// capacity of the packet socket, because a fast sender would overflow it and lose frames.
func forwardTCP(s *stack.Stack, config Config, capacity int) tcpip.Error {
	window := min(capacity, maxWindow)
	for _, option := range []tcpip.SettableTransportProtocolOption{
		&tcpip.TCPReceiveBufferSizeRangeOption{Min: min(tcp.MinBufferSize, window), Default: window, Max: window},
		new(tcpip.TCPSACKEnabled(true)),
		// No TIME_WAIT: this link never delivers a late segment, and the state would drop a SYN that reuses the port.
		new(tcpip.TCPTimeWaitTimeoutOption(0)),
	} {
		if err := s.SetTransportProtocolOption(tcp.ProtocolNumber, option); err != nil {
			return err
		}
	}
	f := &tcpForwarder{
		config: config, connections: relay.NewQuota(maxConnections), largeBuffers: relay.NewQuota(maxLargeBuffers),
	}
	forwarder := tcp.NewForwarder(s, window, maxConnections, func(request *tcp.ForwarderRequest) {
		guard.Func(func() { f.forward(request) })() // gVisor starts this goroutine
	})
	s.SetTransportProtocolHandler(tcp.ProtocolNumber, forwarder.HandlePacket)
	return nil
}

// forward handles one connection, from its SYN to its end.
func (f *tcpForwarder) forward(request *tcp.ForwarderRequest) {
	const reset = true
	to, allowed := f.config.destination(request.ID())
	if !allowed {
		request.Complete(reset)
		return
	}
	for _, quota := range []relay.Quota{f.connections, relay.Sockets()} {
		if !quota.Take(1) {
			relay.Warn("refused an outbound connection", "to", to, "error", relay.ErrTooMany)
			request.Complete(reset)
			return
		}
		defer quota.Return(1)
	}

	// Dial before answering the SYN, so that a closed port is refused.
	conn, err := net.DialTimeout("tcp4", to.String(), dialTimeout)
	if err != nil {
		slog.Debug("outbound connection failed", "error", err)
		request.Complete(reset)
		return
	}
	outside := conn.(*net.TCPConn)

	var events waiter.Queue
	endpoint, failed := request.CreateEndpoint(&events)
	request.Complete(failed != nil)
	if failed != nil {
		relay.Reset(outside)
		return
	}
	if f.largeBuffers.Take(1) {
		defer f.largeBuffers.Return(1)
	} else {
		const notify = true
		endpoint.SocketOptions().SetReceiveBufferSize(smallBuffer, notify)
		endpoint.SocketOptions().SetSendBufferSize(smallBuffer, notify)
	}
	join(endpoint, &events, outside)
}

// join relays a connection, and returns once the stack has let go of its data.
func join(endpoint tcpip.Endpoint, events *waiter.Queue, outside *net.TCPConn) {
	endpoint.SocketOptions().SetKeepAlive(true)
	_ = endpoint.SetSockOpt(new(tcpip.KeepaliveIdleOption(keepaliveIdle))) // cannot fail
	isGone := func() bool {
		state := tcp.EndpointState(endpoint.State())
		return state == tcp.StateClose || state == tcp.StateError
	}

	// Once the pod has half-closed, nothing reads from it, so the relay would not notice
	// the connection end. Watch for that, and stop the read from outside.
	stopIfGone := func(waiter.EventMask) {
		_ = guard.Run(func() error { // gVisor calls this on its own goroutines
			if isGone() {
				return outside.CloseRead() // fails only if it has ended too
			}
			return nil
		})
	}
	watch := waiter.NewFunctionEntry(waiter.EventHUp, stopIfGone)
	events.EventRegister(&watch)
	defer events.EventUnregister(&watch)
	stopIfGone(0) // it may have ended before the watch began

	relay.Join(insideConn{gonet.NewTCPConn(events, endpoint), endpoint}, outside)

	// A closed endpoint keeps what the pod has not read, so it must go on counting against the quotas.
	for delay := time.Millisecond; !isGone(); delay = min(2*delay, time.Second) {
		time.Sleep(delay)
	}
}

// insideConn is the stack's end of a connection from a pod or the node.
type insideConn struct {
	*gonet.TCPConn
	endpoint tcpip.Endpoint
}

func (c insideConn) SetLinger(seconds int) error {
	timeout := time.Duration(seconds) * time.Second
	c.endpoint.SocketOptions().SetLinger(tcpip.LingerOption{Enabled: true, Timeout: timeout})
	return nil
}
