// Package node is a Kubernetes node in a sandbox: an unmodified kubelet, kube-proxy, and what
// they need of the host. A node may have a control plane, which is crib's own or one that it has joined.
//
// Read kubelet.go first, for what a kubelet needs, and config.go. Then read node.go, for a node that is supervised.
package node

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"crib/internal/rpc"
	"crib/lab/folder"
	"crib/lab/machine"
	"crib/lab/nodes"
	"crib/lab/objects"
	"crib/lab/pki"
	"crib/lab/programs"
	"crib/lab/spec"
	"crib/lab/supervise"
	"crib/sandbox/api"
	"crib/sandbox/layout"
)

// Node is a node whose programs run in the background, in a Group.
// "crib kubelet" needs none: it runs a Kubelet in the foreground, and ends with it.
type Node struct {
	Info         api.NodeInfo
	Sandbox      *rpc.Client
	Group        *supervise.Group
	ControlPlane ControlPlane
	Spec         *spec.Spec
}

// Name returns the name of the Node object.
func (n *Node) Name() string { return nodes.Name(n.Info.Config) }

// Kubelet sets the sandbox up for a kubelet, and returns its command. The caller holds the folder's lock.
func (n *Node) Kubelet(ctx context.Context, o KubeletOptions, caller supervise.Caller) (supervise.Command, error) {
	if err := n.traceAPI(); err != nil {
		return supervise.Command{}, fmt.Errorf("trace the kubelet's requests: %w", err)
	}
	o.Flags = slices.Concat(n.Spec.FlagsOf(programs.Kubelet), o.Flags)
	args, err := Kubelet{KubeletOptions: o, Node: n.Info, ControlPlane: n.ControlPlane}.configure(ctx, n.Sandbox)
	return supervise.Command{
		Name: programs.Kubelet, Program: o.Program, Args: args, Caller: caller,
		Run: n.runKubelet, Inspect: n.inspectKubelet,
		Answers: func(ctx context.Context) bool { return machine.KubeletAnswers(ctx, kubeletRoot) },
	}, err
}

// Pods returns the pods that the kubelet itself lists, which takes no API server.
func (n *Node) Pods(ctx context.Context) ([]json.RawMessage, error) {
	keys, server := pki.Store(folder.Of(n.Info.Layout)), fmt.Sprint("https://127.0.0.1:", kubeletPort)
	kubelet, err := objects.For("the kubelet", keys.ClientConfig(server, pki.ClusterCA, pki.Admin.File))
	if err != nil {
		return nil, err
	}
	list, err := objects.Get[struct{ Items []json.RawMessage }](ctx, kubelet, "/pods")
	if err != nil {
		return nil, fmt.Errorf("ask the kubelet for its pods: %w", err)
	}
	return list.Items, nil
}

// CommandLine returns what the user must type to run a subcommand on a sandbox.
// It names the default one too, since the reader's $CRIB_NAME may be another.
func CommandLine(l layout.Layout, subcommand string) string {
	line := "crib " + subcommand + " --name " + l.Name
	if l.Node != "" && !slices.Contains([]string{"down", "kube up", "kube down", "kube reset"}, subcommand) {
		line += " --node " + l.Node
	}
	return line
}
