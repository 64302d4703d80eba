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

	"crib/net/internal/relay"
)

const (
	maxConnections = 8192
	dialTimeout    = 2 * time.Minute // about as long as Linux repeats a SYN
	keepaliveIdle  = time.Minute     // how soon a pod that has vanished is probed
	maxWindow      = 2 << 20
)

type tcpForwarder struct {
	config Config
	slots  chan struct{}
}

// forwardTCP takes the capacity of the packet socket, because a window wider
// than that makes a fast sender lose frames.
func forwardTCP(s *stack.Stack, config Config, capacity int) tcpip.Error {
	window := min(capacity, maxWindow)
	for _, option := range []tcpip.SettableTransportProtocolOption{
		&tcpip.TCPReceiveBufferSizeRangeOption{Min: min(tcp.MinBufferSize, window), Default: window, Max: window},
		new(tcpip.TCPSACKEnabled(true)),
		// This link holds no stray segments, and TIME_WAIT would drop a SYN that reuses the port.
		new(tcpip.TCPTimeWaitTimeoutOption(0)),
	} {
		if err := s.SetTransportProtocolOption(tcp.ProtocolNumber, option); err != nil {
			return err
		}
	}
	f := &tcpForwarder{config: config, slots: make(chan struct{}, maxConnections)}
	s.SetTransportProtocolHandler(tcp.ProtocolNumber, tcp.NewForwarder(s, window, maxConnections, f.forward).HandlePacket)
	return nil
}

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

	// After a half-close nothing reads from the pod, so nothing would notice it go.
	stopIfGone := func(waiter.EventMask) {
		if state := tcp.EndpointState(endpoint.State()); state == tcp.StateClose || state == tcp.StateError {
			_ = outside.CloseRead() // fails only if it has ended too
		}
	}
	watch := waiter.NewFunctionEntry(waiter.EventHUp, stopIfGone)
	events.EventRegister(&watch)
	defer events.EventUnregister(&watch)
	stopIfGone(0)

	relay.Join(insideConn{gonet.NewTCPConn(&events, endpoint), endpoint}, outside)
}

// insideConn is the stack's end of a connection from a pod or the node.
type insideConn struct {
	*gonet.TCPConn
	endpoint tcpip.Endpoint
}

func (c insideConn) SetLinger(seconds int) error {
	c.endpoint.SocketOptions().SetLinger(tcpip.LingerOption{Enabled: true, Timeout: time.Duration(seconds) * time.Second})
	return nil
}

func (c insideConn) WriteTo(w io.Writer) (int64, error)  { return pump(w, c.TCPConn) }
func (c insideConn) ReadFrom(r io.Reader) (int64, error) { return pump(c.TCPConn, r) }

// pump is io.Copy with a buffer that grows while reads fill it: a quiet
// connection stays small, and a busy one moves several frames a call.
func pump(w io.Writer, r io.Reader) (total int64, err error) {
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
