package slirp

import (
	"errors"
	"io"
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
)

type tcpForwarder struct {
	config Config
	slots  chan struct{} // a semaphore that limits the open connections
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
	f := &tcpForwarder{config: config, slots: make(chan struct{}, maxConnections)}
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
	select {
	case f.slots <- struct{}{}:
		defer func() { <-f.slots }()
	default:
		slog.Warn("refused an outbound connection: too many are open", "to", to, "limit", maxConnections)
		request.Complete(reset)
		return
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
	endpoint.SocketOptions().SetKeepAlive(true)
	_ = endpoint.SetSockOpt(new(tcpip.KeepaliveIdleOption(keepaliveIdle))) // cannot fail

	// Once the pod has half-closed, nothing reads from it, so the relay would not notice
	// the connection end. Watch for that, and stop the read from outside.
	stopIfGone := func(waiter.EventMask) {
		_ = guard.Run(func() error { // gVisor calls this on its own goroutines
			if state := tcp.EndpointState(endpoint.State()); state == tcp.StateClose || state == tcp.StateError {
				return outside.CloseRead() // fails only if it has ended too
			}
			return nil
		})
	}
	watch := waiter.NewFunctionEntry(waiter.EventHUp, stopIfGone)
	events.EventRegister(&watch)
	defer events.EventUnregister(&watch)
	stopIfGone(0) // it may have ended before the watch began

	relay.Join(insideConn{gonet.NewTCPConn(&events, endpoint), endpoint}, outside)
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

func (c insideConn) WriteTo(w io.Writer) (int64, error)  { return copyGrowing(w, c.TCPConn) }
func (c insideConn) ReadFrom(r io.Reader) (int64, error) { return copyGrowing(c.TCPConn, r) }

// copyGrowing is io.Copy with a buffer that grows while reads fill it: a quiet
// connection stays small, and a busy one moves several frames a call.
func copyGrowing(w io.Writer, r io.Reader) (total int64, err error) {
	const smallest, largest = 4 << 10, 256 << 10
	buffer := make([]byte, smallest)
	for {
		n, readErr := r.Read(buffer)
		if n > 0 {
			written, err := w.Write(buffer[:n])
			total += int64(written)
			if err != nil {
				return total, err
			}
		}
		if errors.Is(readErr, io.EOF) {
			return total, nil
		} else if readErr != nil {
			return total, readErr
		}
		if n == len(buffer) && n < largest {
			buffer = make([]byte, 4*n)
		}
	}
}
