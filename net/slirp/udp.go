package slirp

import (
	"log/slog"
	"net"
	"slices"

	"gvisor.dev/gvisor/pkg/buffer"
	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/checksum"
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
		Refused: func(id stack.TransportEndpointID) {
			if err := refuse(s, id); err != nil {
				slog.Debug("dropped a UDP refusal", "to", id.RemoteAddress, "cause", err)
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
	return send(s, id, udp.ProtocolNumber, udpHeader(id.LocalPort, id.RemotePort, len(payload)), payload)
}

// refuse sends the pod an ICMP "port unreachable". That quotes the headers of the refused datagram, by
// which the pod's kernel finds the socket (RFC 792). The datagram is gone, so they are made anew.
func refuse(s *stack.Stack, id stack.TransportEndpointID) tcpip.Error {
	ip := header.IPv4(make([]byte, header.IPv4MinimumSize))
	ip.Encode(&header.IPv4Fields{
		TotalLength: header.IPv4MinimumSize + header.UDPMinimumSize,
		TTL:         ipv4.DefaultTTL,
		Protocol:    uint8(udp.ProtocolNumber),
		SrcAddr:     id.RemoteAddress,
		DstAddr:     id.LocalAddress,
	})
	ip.SetChecksum(^ip.CalculateChecksum())
	quote := slices.Concat([]byte(ip), udpHeader(id.RemotePort, id.LocalPort, 0))

	icmp := header.ICMPv4(make([]byte, header.ICMPv4MinimumSize))
	icmp.SetType(header.ICMPv4DstUnreachable)
	icmp.SetCode(header.ICMPv4PortUnreachable)
	icmp.SetChecksum(header.ICMPv4Checksum(icmp, checksum.Checksum(quote, 0)))
	return send(s, id, header.ICMPv4ProtocolNumber, icmp, quote)
}

func udpHeader(from, to uint16, payloadSize int) []byte {
	h := header.UDP(make([]byte, header.UDPMinimumSize))
	h.Encode(&header.UDPFields{SrcPort: from, DstPort: to, Length: uint16(header.UDPMinimumSize + payloadSize)})
	return h
}

// send writes an IP packet to the pod, from the address that the flow was meant for.
func send(
	s *stack.Stack, id stack.TransportEndpointID, protocol tcpip.TransportProtocolNumber, head, payload []byte,
) tcpip.Error {
	route, err := s.FindRoute(nic, id.LocalAddress, id.RemoteAddress, ipv4.ProtocolNumber, false)
	if err != nil {
		return err
	}
	defer route.Release()
	packet := stack.NewPacketBuffer(stack.PacketBufferOptions{
		ReserveHeaderBytes: len(head) + int(route.MaxHeaderLength()),
		Payload:            buffer.MakeWithData(payload),
	})
	defer packet.DecRef()
	packet.TransportProtocolNumber = protocol
	copy(packet.TransportHeader().Push(len(head)), head)
	return route.WritePacket(stack.NetworkHeaderParams{Protocol: protocol, TTL: route.DefaultTTL()}, packet)
}
