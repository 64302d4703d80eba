package hostport

import (
	"encoding/binary"
	"net/netip"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

// A rule loads fields of the packet into registers, and compares them or looks them up.
const (
	first  = unix.NFT_REG32_00
	second = unix.NFT_REG32_01
	third  = unix.NFT_REG32_02

	// Offsets in the IP header, and in the header of TCP, UDP and SCTP alike.
	sourceAddress, destinationAddress = 12, 16
	destinationPort                   = 2

	loopbackIndex = 1
)

// resetTable queues these rules, with both sets empty. `crib shell -- nft list table crib` shows them.
//
//	raw prerouting      iif != lo  ip daddr 127.0.0.0/8  drop
//	nat prerouting      dnat to ip daddr . meta l4proto . th dport map @ports
//	nat output          the same
//	nat postrouting     oif != lo  ip saddr 127.0.0.0/8  snat to NODE
//	                    ip saddr . ip daddr @hairpins    snat to NODE
//
// A pod could not send its replies through the node to 127.0.0.1 or to itself, hence the
// last two. The first keeps pods from the node's loopback, now that links route it.
func resetTable(nft *nftables.Conn, node netip.Addr) (ports, hairpins *nftables.Set, err error) {
	table := nft.AddTable(&nftables.Table{Name: "crib", Family: nftables.TableFamilyIPv4})
	// With ids given, the library leaves alone its own counter, which has no lock.
	ports = &nftables.Set{
		Table: table, ID: 1, Name: "ports", IsMap: true,
		KeyType:  nftables.MustConcatSetType(nftables.TypeIPAddr, nftables.TypeInetProto, nftables.TypeInetService),
		DataType: nftables.MustConcatSetType(nftables.TypeIPAddr, nftables.TypeInetService),
	}
	hairpins = &nftables.Set{
		Table: table, ID: 2, Name: "hairpins",
		KeyType: nftables.MustConcatSetType(nftables.TypeIPAddr, nftables.TypeIPAddr),
	}
	for _, set := range []*nftables.Set{ports, hairpins} {
		if err := nft.AddSet(set, nil); err != nil {
			return nil, nil, err
		}
		nft.FlushSet(set)
	}
	reset := func(chain *nftables.Chain, rules ...[]expr.Any) {
		chain.Table = table
		nft.AddChain(chain)
		nft.FlushChain(chain)
		for _, rule := range rules {
			nft.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: rule})
		}
	}
	guard := &nftables.Chain{
		Name: "guard", Type: nftables.ChainTypeFilter,
		Hooknum: nftables.ChainHookPrerouting, Priority: nftables.ChainPriorityRaw,
	}
	reset(guard, append(strayLoopback(expr.MetaKeyIIF, destinationAddress), &expr.Verdict{Kind: expr.VerdictDrop}))
	reset(natChain("prerouting", nftables.ChainHookPrerouting, nftables.ChainPriorityNATDest), dnat(ports))
	reset(natChain("output", nftables.ChainHookOutput, nftables.ChainPriorityNATDest), dnat(ports))
	reset(natChain("postrouting", nftables.ChainHookPostrouting, nftables.ChainPriorityNATSource),
		slices.Concat(strayLoopback(expr.MetaKeyOIF, sourceAddress), snat(node)),
		slices.Concat(addressesIn(hairpins), snat(node)))
	return ports, hairpins, nil
}

func natChain(name string, hook *nftables.ChainHook, priority *nftables.ChainPriority) *nftables.Chain {
	return &nftables.Chain{Name: name, Type: nftables.ChainTypeNAT, Hooknum: hook, Priority: priority}
}

func loadIP(register, offset, size uint32) expr.Any {
	return &expr.Payload{DestRegister: register, Base: expr.PayloadBaseNetworkHeader, Offset: offset, Len: size}
}

// strayLoopback matches a packet with an address in 127.0.0.0/8, on a link other than lo.
func strayLoopback(link expr.MetaKey, address uint32) []expr.Any {
	return []expr.Any{
		&expr.Meta{Register: first, Key: link},
		&expr.Cmp{Register: first, Op: expr.CmpOpNeq, Data: binary.NativeEndian.AppendUint32(nil, loopbackIndex)},
		loadIP(first, address, 1),
		&expr.Cmp{Register: first, Op: expr.CmpOpEq, Data: []byte{127}},
	}
}

func addressesIn(set *nftables.Set) []expr.Any {
	return []expr.Any{
		loadIP(first, sourceAddress, 4),
		loadIP(second, destinationAddress, 4),
		&expr.Lookup{SourceRegister: first, SetName: set.Name, SetID: set.ID},
	}
}

func dnat(ports *nftables.Set) []expr.Any {
	return []expr.Any{
		loadIP(first, destinationAddress, 4),
		&expr.Meta{Register: second, Key: expr.MetaKeyL4PROTO},
		&expr.Payload{DestRegister: third, Base: expr.PayloadBaseTransportHeader, Offset: destinationPort, Len: 2},
		&expr.Lookup{SourceRegister: first, SetName: ports.Name, SetID: ports.ID, DestRegister: first, IsDestRegSet: true},
		&expr.NAT{Type: expr.NATTypeDestNAT, Family: unix.NFPROTO_IPV4, RegAddrMin: first, RegProtoMin: second},
	}
}

func snat(to netip.Addr) []expr.Any {
	return []expr.Any{
		&expr.Immediate{Register: first, Data: to.AsSlice()},
		&expr.NAT{Type: expr.NATTypeSourceNAT, Family: unix.NFPROTO_IPV4, RegAddrMin: first},
	}
}
