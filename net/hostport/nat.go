package hostport

import (
	"encoding/binary"
	"fmt"
	"log/slog"
	"maps"
	"net/netip"
	"slices"

	"github.com/google/nftables"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// elementsPerBatch keeps a list of elements within netlink's 64 KiB for one attribute.
const elementsPerBatch = 1000

var protocolNumbers = map[string]byte{"tcp": unix.IPPROTO_TCP, "udp": unix.IPPROTO_UDP, "sctp": unix.IPPROTO_SCTP}

// translate makes the calling thread's namespace translate the sockets in next, and no others. It
// writes the whole table each time, so it does not matter what has become of the previous one.
func translate(node netip.Addr, previous, next targets) error {
	if err := writeTable(node, next); err != nil {
		return fmt.Errorf("set the node's nftables (try `sudo modprobe -a nft_nat nft_chain_nat`): %w", err)
	}
	if err := forgetUDPFlows(previous, next); err != nil {
		slog.Warn("UDP clients that keep sending may miss a host port's new pod", "error", err)
	}
	return nil
}

func writeTable(node netip.Addr, all targets) error {
	var nft nftables.Conn
	ports, hairpins, err := resetTable(&nft, node)
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(slices.Collect(maps.Keys(all)), elementsPerBatch) {
		var portElements, hairpinElements []nftables.SetElement
		for _, s := range batch {
			target := all[s]
			pod := target.Addr().AsSlice()
			portElements = append(portElements, nftables.SetElement{
				Key: concat(s.address.Addr().AsSlice(), []byte{protocolNumbers[s.protocol]}, portBytes(s.address)),
				Val: concat(pod, portBytes(target)),
			})
			hairpinElements = append(hairpinElements, nftables.SetElement{Key: concat(pod, pod)})
		}
		if err := nft.SetAddElements(ports, portElements); err != nil {
			return err
		}
		if err := nft.SetAddElements(hairpins, hairpinElements); err != nil {
			return err
		}
		if err := nft.Flush(); err != nil {
			return err
		}
	}
	return nft.Flush() // with no elements, the loop has sent nothing
}

// concat lays out fields as nftables does: each starts a new register of four bytes.
func concat(fields ...[]byte) []byte {
	registers := make([]byte, 4*len(fields))
	for i, field := range fields {
		copy(registers[4*i:], field)
	}
	return registers
}

func portBytes(a netip.AddrPort) []byte { return binary.BigEndian.AppendUint16(nil, a.Port()) }

// forgetUDPFlows makes conntrack forget the flows to each UDP socket whose target has changed. Only a
// flow's first packet passes the rules, so a client that keeps sending would never reach the new pod.
func forgetUDPFlows(previous, next targets) error {
	changed := udpDestinations{}
	for _, all := range []targets{previous, next} {
		for s := range all {
			if s.protocol == "udp" && previous[s] != next[s] {
				changed[s.address] = true
			}
		}
	}
	if len(changed) == 0 {
		return nil
	}
	if _, err := netlink.ConntrackDeleteFilters(netlink.ConntrackTable, unix.AF_INET, changed); err != nil {
		return fmt.Errorf("forget the node's old UDP flows: %w", err)
	}
	return nil
}

type udpDestinations map[netip.AddrPort]bool

func (d udpDestinations) MatchConntrackFlow(flow *netlink.ConntrackFlow) bool {
	ip, _ := netip.AddrFromSlice(flow.Forward.DstIP)
	return flow.Forward.Protocol == unix.IPPROTO_UDP && d[netip.AddrPortFrom(ip.Unmap(), flow.Forward.DstPort)]
}
