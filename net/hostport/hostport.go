// Package hostport serves pods' host ports, in two places:
//
//	on the node            by address translation in the kernel, as the CNI portmap plugin does (nat.go)
//	on the user's machine  by a listener, at another port if the user cannot have that one (user.go)
//
// Like portmap, it never refuses a port for being in use. Of the pods that ask
// for one, the oldest has it, and the next takes over when that one stops.
//
// Read hostport.go first.
package hostport

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/netip"
	"slices"
	"sync"

	"crib/internal/cause"
	"crib/net/internal/namespace"
)

// socket is what only one pod can have at a time.
type socket struct {
	protocol string
	address  netip.AddrPort
}

// targets says to which pod's port each socket leads.
type targets map[socket]netip.AddrPort

// Table holds the host ports of all pods.
type Table struct {
	node        *namespace.Net
	nodeAddress netip.Addr

	mu        sync.Mutex
	claims    []*Claim // oldest first
	listeners map[socket]*listener
	onNode    targets // what the kernel was last told
	natErr    error   // why that failed
}

// Claim is one pod's host ports.
type Claim struct {
	table    *Table
	mappings []mapping
}

// NewTable leaves the node's nftables alone until a pod has a host port.
func NewTable(node *namespace.Net, nodeAddress netip.Addr) *Table {
	return &Table{node: node, nodeAddress: nodeAddress, listeners: map[socket]*listener{}}
}

// Add serves the ports of the pod with the given address. It fails only for
// an invalid port, or at a limit. Claim.Status tells of any other trouble.
func (t *Table) Add(pod netip.Addr, ports []Port) (*Claim, error) {
	c := &Claim{table: t}
	seen := map[Port]bool{}
	for _, port := range ports {
		if seen[port] {
			continue
		}
		seen[port] = true
		m, err := t.newMapping(port, pod)
		if err != nil {
			return nil, fmt.Errorf("host port %d/%s: %w", port.Host, port.Protocol, err)
		}
		c.mappings = append(c.mappings, m)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.claims = append(t.claims, c)
	t.syncLocked()
	for _, m := range c.mappings {
		if err := t.statusLocked(m).Problem; cause.Of(err) == cause.Exhausted {
			t.removeLocked(c)
			return nil, err
		}
	}
	return c, nil
}

// GuardsLoopback reports whether the rules are in place that keep pods from the node's loopback addresses.
func (t *Table) GuardsLoopback() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.natErr == nil && len(t.onNode) > 0
}

// Close frees the ports, or passes them to the pods that wait for them. It is safe to repeat.
func (c *Claim) Close() {
	c.table.mu.Lock()
	defer c.table.mu.Unlock()
	c.table.removeLocked(c)
}

func (t *Table) removeLocked(c *Claim) {
	t.claims = slices.DeleteFunc(t.claims, func(other *Claim) bool { return other == c })
	t.syncLocked()
}

// syncLocked makes the listeners and the kernel's rules match the claims. It tries again what failed before.
func (t *Table) syncLocked() {
	onUser, onNode := targets{}, targets{}
	for _, c := range t.claims {
		for _, m := range c.mappings {
			onUser.addIfFree(m.onUser, m.target)
			onNode.addIfFree(m.onNode, m.target)
		}
	}
	t.syncListenersLocked(onUser)
	if t.natErr == nil && maps.Equal(onNode, t.onNode) {
		return
	}
	t.natErr = t.node.Do(func() error { return translate(t.nodeAddress, t.onNode, onNode) })
	t.onNode = onNode
	if t.natErr != nil {
		slog.Warn("cannot update the node's host ports", "error", t.natErr)
	}
}

func (t targets) addIfFree(sockets []socket, target netip.AddrPort) {
	for _, s := range sockets {
		if _, taken := t[s]; !taken {
			t[s] = target
		}
	}
}

// Status says where a host port can be reached. An address is zero if it cannot be reached there.
type Status struct {
	Port
	OnNode, OnUser netip.AddrPort
	Problem        error // why it is not everywhere that was asked for
}

var (
	errHeld      = cause.Exists.Errorf("port is taken by an older pod or mapping")
	errNoAddress = cause.Invalid.Errorf("neither this machine nor the node has that host IP")
)

// Status has an entry for each distinct port of the claim.
func (c *Claim) Status() []Status {
	c.table.mu.Lock()
	defer c.table.mu.Unlock()
	var all []Status
	for _, m := range c.mappings {
		all = append(all, c.table.statusLocked(m))
	}
	return all
}

func (t *Table) statusLocked(m mapping) Status {
	status := Status{Port: m.Port}
	if len(m.onUser)+len(m.onNode) == 0 {
		status.Problem = errNoAddress
		return status
	}
	var heldErr, userErr, nodeErr error
	for _, s := range m.onUser {
		if l := t.listeners[s]; l == nil || l.target != m.target {
			heldErr = errHeld
		} else {
			status.OnUser, userErr = l.address(), l.problem
		}
	}
	for _, s := range m.onNode {
		switch {
		case t.onNode[s] != m.target:
			heldErr = errHeld
		case t.natErr != nil:
			nodeErr = t.natErr
		case !status.OnNode.IsValid():
			status.OnNode = s.address
		}
	}
	status.Problem = errors.Join(heldErr, userErr, nodeErr)
	return status
}
