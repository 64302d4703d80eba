package machine

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"time"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"

	"crib/internal/cause"
	"crib/lab/clock"
	"crib/lab/event"
	"crib/net/nodenet"
)

func partitionTable() *nftables.Table {
	return &nftables.Table{Name: "crib-partition", Family: nftables.TableFamilyIPv4}
}

// partition drops every packet on the link to the other nodes. As in a disconnection, neither end is told.
func (m *machine) partition(ctx context.Context, _ event.Request) (event.Outcome, error) {
	link, err := net.InterfaceByName(nodenet.SwitchLink)
	if err != nil {
		return event.Outcome{}, cause.WrongState.Errorf(`there is no other node to be cut off from; see "crib node add"`)
	}
	d := &m.disconnection
	d.mu.Lock()
	defer d.mu.Unlock()

	var nft nftables.Conn
	table := replaceTable(&nft, partitionTable())
	drop := func(name string, hook *nftables.ChainHook, side expr.MetaKey) {
		chain := nft.AddChain(&nftables.Chain{
			Table: table, Name: name, Type: nftables.ChainTypeFilter, Hooknum: hook, Priority: nftables.ChainPriorityRaw,
		})
		nft.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: []expr.Any{
			&expr.Meta{Register: 1, Key: side},
			&expr.Cmp{Register: 1, Op: expr.CmpOpEq, Data: binary.NativeEndian.AppendUint32(nil, uint32(link.Index))},
			&expr.Verdict{Kind: expr.VerdictDrop},
		}})
	}
	drop("prerouting", nftables.ChainHookPrerouting, expr.MetaKeyIIF)
	drop("postrouting", nftables.ChainHookPostrouting, expr.MetaKeyOIF)
	m.record(ctx, event.Partition, "the node is cut off from the others")
	if err := nft.Flush(); err != nil {
		return event.Outcome{}, fmt.Errorf("set the node's nftables (try `sudo modprobe nf_tables`): %w", err)
	}
	if d.partitioned.IsZero() {
		d.partitioned = clock.Real()
	}
	return event.Says(`The node is cut off from the others; "crib node reconnect" ends that.`), nil
}

func (m *machine) isPartitioned() bool {
	m.disconnection.mu.Lock()
	defer m.disconnection.mu.Unlock()
	return !m.disconnection.partitioned.IsZero()
}

// endPartitionLocked reports whether there was one.
func (m *machine) endPartitionLocked(ctx context.Context) (bool, error) {
	wasCutOff, err := deleteTable(partitionTable())
	if err != nil || !wasCutOff {
		return false, err
	}
	m.awaitRetransmissions(clock.Real().Sub(m.disconnection.partitioned))
	m.disconnection.partitioned = time.Time{}
	m.record(ctx, event.Reconnect, "the node can reach the others again")
	return true, nil
}
