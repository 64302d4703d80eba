package machine

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"time"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

// Offsets in the IP header, and in TCP's.
const (
	sourceAddress, destinationAddress = 12, 16
	sourcePort, destinationPort       = 0, 2
)

func disconnectTable() *nftables.Table {
	return &nftables.Table{Name: "crib-disconnect", Family: nftables.TableFamilyIPv4}
}

// dropPackets replaces the table with these rules. `crib shell -- nft list table crib-disconnect` shows them.
//
//	output    ip daddr . tcp dport @servers  drop
//	input     ip saddr . tcp sport @servers  drop
//
// Neither end is told, so connections stall as in a real partition. The set's
// elements time out, so that the node recovers even if this process is killed.
func dropPackets(servers []netip.AddrPort, duration time.Duration) error {
	var nft nftables.Conn
	table := replaceTable(&nft, disconnectTable())

	set := &nftables.Set{
		Table: table, ID: 1, Name: "servers", HasTimeout: true,
		KeyType: nftables.MustConcatSetType(nftables.TypeIPAddr, nftables.TypeInetService),
	}
	var elements []nftables.SetElement
	for _, server := range servers {
		key := binary.BigEndian.AppendUint16(server.Addr().AsSlice(), server.Port())
		key = append(key, 0, 0) // each field fills a register of four bytes
		elements = append(elements, nftables.SetElement{Key: key, Timeout: duration})
	}
	if err := nft.AddSet(set, elements); err != nil {
		return err
	}
	drop := func(name string, hook *nftables.ChainHook, address, port uint32) {
		const first, second = unix.NFT_REG32_00, unix.NFT_REG32_01
		chain := nft.AddChain(&nftables.Chain{
			Table: table, Name: name, Type: nftables.ChainTypeFilter, Hooknum: hook, Priority: nftables.ChainPriorityRaw,
		})
		nft.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: []expr.Any{
			&expr.Meta{Register: first, Key: expr.MetaKeyL4PROTO},
			&expr.Cmp{Register: first, Op: expr.CmpOpEq, Data: []byte{unix.IPPROTO_TCP}},
			&expr.Payload{DestRegister: first, Base: expr.PayloadBaseNetworkHeader, Offset: address, Len: 4},
			&expr.Payload{DestRegister: second, Base: expr.PayloadBaseTransportHeader, Offset: port, Len: 2},
			&expr.Lookup{SourceRegister: first, SetName: set.Name, SetID: set.ID},
			&expr.Verdict{Kind: expr.VerdictDrop},
		}})
	}
	drop("output", nftables.ChainHookOutput, destinationAddress, destinationPort)
	drop("input", nftables.ChainHookInput, sourceAddress, sourcePort)
	return nft.Flush()
}

// replaceTable begins a batch with an empty table.
func replaceTable(nft *nftables.Conn, table *nftables.Table) *nftables.Table {
	nft.AddTable(table) // deleting a table that is not there would fail the batch
	nft.DelTable(table)
	return nft.AddTable(table)
}

// deleteTable reports whether it was there.
func deleteTable(table *nftables.Table) (bool, error) {
	var nft nftables.Conn
	nft.DelTable(table)
	err := nft.Flush()
	if errors.Is(err, unix.ENOENT) {
		return false, nil
	}
	return err == nil, err
}
