package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"

	"crib/internal/rpc"
	"crib/lab/kube/programs"
	"crib/net/dns"
	"crib/sandbox/api"
)

// Files in the pki folder.
const (
	kubeletServing = "kubelet-serving"
	admin          = "admin"
	joinedCA       = "joined-ca"
)

// KubeletOptions are the user's choices. Paths are absolute.
type KubeletOptions struct {
	Program     programs.Program
	Manifests   string
	ConfigPatch string
	// Wrap is the start of a shell command, to which the kubelet and its arguments are added.
	Wrap  string
	Flags []string
}

// Kubelet is one way to run the kubelet in one sandbox.
type Kubelet struct {
	KubeletOptions
	Node api.NodeInfo

	kubeconfig string         // empty without an API server
	public     netip.AddrPort // how another cluster reaches it, if it has joined one
	imported   netip.AddrPort // that cluster's API server, if the node network cannot reach it by itself
	joinedCA   []byte
}

// Prepare sets the sandbox up for a kubelet that the caller runs, until ctx ends. It returns the command line.
func (k Kubelet) Prepare(ctx context.Context, node *rpc.Client) ([]string, error) {
	f := FolderOf(k.Node.Layout)
	lock, err := f.claim()
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { lock.Close() })
	if err := f.issue(adminIdentity); err != nil {
		return nil, err
	}
	if k.public.IsValid() {
		if err := k.connect(ctx, node); err != nil {
			return nil, err
		}
	}
	return k.prepare(ctx, node)
}

var adminIdentity = identity{file: admin, authority: clusterCA, user: "crib-admin", group: masters}

func (k Kubelet) prepare(ctx context.Context, node *rpc.Client) ([]string, error) {
	f, name := FolderOf(k.Node.Layout), NodeName(k.Node.Layout)
	config, err := k.Config()
	if err != nil {
		return nil, err
	}
	// The kubelet has fixed paths in both, whatever its configuration says.
	for _, folder := range []api.Folder{{Source: f.path("kubelet"), Target: kubeletRoot}, {Source: f.path("var-log"), Target: "/var/log"}} {
		if _, err := api.Bind.Do(ctx, node, folder); err != nil {
			return nil, err
		}
	}
	address := cmp.Or(k.public.Addr(), k.Node.Addresses.Node).String()
	if err := errors.Join(
		f.issue(identity{file: kubeletServing, authority: clusterCA, user: name, hosts: []string{name, address, "127.0.0.1", "localhost"}}),
		// The user's own names a loopback address, as a rule, which means nothing in a pod.
		os.WriteFile(f.path("resolv.conf"), []byte(dns.ResolvConf(dns.UserSearches(), []string{k.Node.Addresses.DNS.String()}, nil)), 0o644),
		os.WriteFile(f.path("kubelet.yaml"), config, 0o600),
	); err != nil {
		return nil, err
	}

	command := []string{k.Program.Path, "--config=" + f.path("kubelet.yaml"), "--hostname-override=" + name, "--node-ip=" + address}
	if k.kubeconfig != "" {
		command = append(command, "--kubeconfig="+k.kubeconfig)
	}
	if k.Wrap != "" {
		command = slices.Concat([]string{"/bin/sh", "-c", fmt.Sprintf(`exec %s "$@"`, k.Wrap), "--wrap"}, command)
	}
	return append(command, k.Flags...), nil
}
