package slirp

import (
	"log/slog"
	"net"

	"gvisor.dev/gvisor/pkg/buffer"
	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/header"
	"gvisor.dev/gvisor/pkg/tcpip/network/ipv4"
	"gvisor.dev/gvisor/pkg/tcpip/stack"
	"gvisor.dev/gvisor/pkg/tcpip/transport/udp"

	"crib/internal/guard"
	"crib/net/internal/relay"
)

func forwardUDP(s *stack.Stack, config Config) {
	flows := &relay.Flows[stack.TransportEndpointID]{
		Dial: func(id stack.TransportEndpointID) (*net.UDPConn, error) {
			to, _ := config.destination(id)
			return net.DialUDP("udp4", nil, net.UDPAddrFromAddrPort(to))
		},
		Reply: func(id stack.TransportEndpointID, payload []byte) {
			if err := reply(s, id, payload); err != nil {
				slog.Debug("dropped a UDP reply", "to", id.RemoteAddress, "cause", err)
			}
		},
	}
	// This runs on gVisor's goroutine. The stack answers an unhandled datagram with ICMP "port unreachable".
	handle := func(id stack.TransportEndpointID, packet *stack.PacketBuffer) (handled bool) {
		_ = guard.Run(func() error { // a panic is logged, and leaves the datagram unhandled
			if _, allowed := config.destination(id); allowed {
				err := flows.Send(id, packet.Data().AsRange().ToSlice())
				handled = err == nil
			}
			return nil
		})
		return handled
	}
	s.SetTransportProtocolHandler(udp.ProtocolNumber, handle)
}

// reply sends a datagram back to the pod. It has no checksum: IPv4 allows that, and the packet never leaves memory.
func reply(s *stack.Stack, id stack.TransportEndpointID, payload []byte) tcpip.Error {
	route, err := s.FindRoute(nic, id.LocalAddress, id.RemoteAddress, ipv4.ProtocolNumber, false)
	if err != nil {
		return err
	}
	defer route.Release()
	packet := stack.NewPacketBuffer(stack.PacketBufferOptions{
		ReserveHeaderBytes: header.UDPMinimumSize + int(route.MaxHeaderLength()),
		Payload:            buffer.MakeWithData(payload),
	})
	defer packet.DecRef()
	packet.TransportProtocolNumber = udp.ProtocolNumber
	header.UDP(packet.TransportHeader().Push(header.UDPMinimumSize)).Encode(&header.UDPFields{
		SrcPort: id.LocalPort,
		DstPort: id.RemotePort,
		Length:  uint16(header.UDPMinimumSize + len(payload)),
	})
	return route.WritePacket(stack.NetworkHeaderParams{Protocol: udp.ProtocolNumber, TTL: route.DefaultTTL()}, packet)
}
