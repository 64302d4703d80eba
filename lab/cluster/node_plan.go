package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"crib/internal/cause"
	"crib/internal/record"
	"crib/lab/machine"
	"crib/lab/nodes"
	"crib/lab/programs"
	"crib/lab/runtimes"
	"crib/lab/spec"
	"crib/sandbox/api"
	"crib/sandbox/layout"
)

// maxSkew is how many minor releases a kubelet may be behind its API server.
const maxSkew = 3

// NodePlan is an added node, with the programs that have been found for it.
type NodePlan struct {
	spec.AddedNode
	Options  api.Options                 // those that are its own
	Programs map[string]programs.Program // nil for the cluster's
	Problem  string                      // why a stored node cannot start
}

// storedNode is in the data folder of each added node, so that it comes back with its cluster.
type storedNode struct {
	spec.AddedNode
	Number int `json:"number"`
}

func nodeFile(l layout.Layout) string { return filepath.Join(l.Data, "node.json") }

// StoredNode returns the options with which a node last started.
func StoredNode(l layout.Layout, name string) (spec.AddedNode, error) {
	stored, err := record.Read[storedNode](nodeFile(l.Added(name)))
	stored.Name = name
	return stored.AddedNode, err
}

// PlanNode checks a node that is to join the plan's cluster, and finds its programs.
func (p Plan) PlanNode(l layout.Layout, added spec.AddedNode, find Finder) (n NodePlan, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("node %s: %w", added.Name, err)
		}
	}()
	n.AddedNode = added
	if nodes.IsFirst(l, added.Name) {
		return n, cause.Exists.Errorf("that is the name of the first node")
	}
	if err := cmp.Or(l.Added(added.Name).CheckSockets(), machine.CheckHost(added.Shape)); err != nil {
		return n, err
	}
	if err := added.Shape.AddTo(&n.Options); err != nil {
		return n, err
	}
	if err := runtimes.Choose(*cmp.Or(added.Runtime, new("")), &n.Options); err != nil {
		return n, err
	}
	if added.Kubernetes == "" && added.BinDir == "" {
		return n, nil
	}
	server := p.Programs[programs.APIServer].Version
	if err := checkSkew(programs.ParseVersion(added.Kubernetes), server); err != nil { // before any download
		return n, err
	}
	n.Programs, err = find(programs.Request{
		Names: []string{programs.Kubelet, programs.Proxy}, BinDir: added.BinDir, Version: added.Kubernetes,
	})
	return n, cmp.Or(err, checkSkew(n.Programs[programs.Kubelet].Version, server))
}

func checkSkew(kubelet, server programs.Version) error {
	behind := server.Minor - kubelet.Minor
	if kubelet == (programs.Version{}) || server == (programs.Version{}) || 0 <= behind && behind <= maxSkew {
		return nil
	}
	return cause.Invalid.Errorf("a kubelet of 1.%d cannot join an API server of 1.%d; it may be up to %d releases older, "+
		"and no newer", kubelet.Minor, server.Minor, maxSkew)
}

// PlanNodes adds the nodes that the Spec asks for, and the others that the sandbox has.
// One of those that cannot start does not keep the cluster from it, which the user needs in order to remove that node.
func (p *Plan) PlanNodes(l layout.Layout, find Finder) error {
	for _, added := range p.Spec.AddedNodes() {
		n, err := p.PlanNode(l, added, find)
		if err != nil {
			return err
		}
		p.Nodes = append(p.Nodes, n)
	}
	for _, other := range l.AllAdded() {
		if slices.ContainsFunc(p.Nodes, func(n NodePlan) bool { return n.Name == other.Node }) {
			continue
		}
		stored, err := StoredNode(l, other.Node)
		n := NodePlan{AddedNode: stored}
		if err == nil {
			n, err = p.PlanNode(l, stored, find)
		}
		if err != nil {
			n.Problem = err.Error()
		}
		p.Nodes = append(p.Nodes, n)
	}
	if len(p.Nodes) >= api.MaxNodes {
		return errFull
	}
	return nil
}

var errFull = cause.Exhausted.Errorf("a cluster has at most %d nodes", api.MaxNodes)

// storeNode returns the node's number, which it keeps until it is removed.
func storeNode(l layout.Layout, added spec.AddedNode) (int, error) {
	taken, stored := map[int]bool{}, storedNode{AddedNode: added}
	for _, other := range l.AllAdded() {
		old, err := record.Read[storedNode](nodeFile(other))
		if errors.Is(err, record.ErrNewer) {
			return 0, err
		}
		if taken[old.Number] = true; other.Node == added.Name {
			stored.Number = old.Number
		}
	}
	for number := 2; stored.Number == 0; number++ {
		if number > api.MaxNodes {
			return 0, errFull
		} else if !taken[number] {
			stored.Number = number
		}
	}
	l = l.Added(added.Name)
	if err := os.MkdirAll(l.Data, 0o700); err != nil {
		return 0, err
	}
	if err := record.Write(nodeFile(l), stored); err != nil {
		return 0, err
	}
	return stored.Number, syncFile(nodeFile(l))
}
