package node

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"slices"

	"crib/internal/rpc"
	"crib/lab/folder"
	"crib/lab/machine"
	"crib/lab/nodes"
	"crib/lab/objects"
	"crib/lab/pki"
	"crib/lab/programs"
	"crib/lab/roles"
	"crib/lab/spec"
	"crib/net/dns"
	"crib/sandbox/api"
	"crib/sandbox/layout"
)

// Files in the pki folder.
const (
	kubeletServing = "kubelet-serving"
	joinedCA       = "joined-ca"
)

// KubeletOptions are the user's choices. Paths are absolute.
type KubeletOptions struct {
	Program     programs.Program
	Manifests   string
	Settings    json.RawMessage `json:",omitempty"` // a patch from a config file, which ConfigPatch overrides
	ConfigPatch string
	PatchSum    string // of that file's settings, when CheckPatch read them
	// Wrap is the start of a shell command, to which the kubelet and its arguments are added.
	Wrap  string
	Flags []string
	Files spec.Files `json:",omitempty"` // to write before it starts
}

// ControlPlane is what a node knows of its control plane. It is zero for a lone kubelet.
type ControlPlane struct {
	Kubeconfig       string // the kubelet's
	PluginKubeconfig string // that of its DRA plugins, which need more rights than a node has

	// Of crib's own.
	API             *objects.Client // as the administrator
	Service         netip.Addr      // of the Service "kubernetes"
	DNS             netip.Addr
	ProxyKubeconfig string

	// Of one that the node has joined.
	public       netip.AddrPort // how it reaches the kubelet
	forwardedAPI netip.AddrPort // its API server, if the node network cannot reach that by itself
	ca           []byte
}

// Kubelet describes how to run the kubelet in a sandbox.
type Kubelet struct {
	KubeletOptions
	Node         api.NodeInfo
	ControlPlane ControlPlane
}

// Prepare sets the sandbox up for a kubelet, and returns the command line for the caller to run.
// The folder's lock and any published port are held until ctx ends.
func (k Kubelet) Prepare(ctx context.Context, node *rpc.Client) ([]string, error) {
	lock, err := folder.Of(k.Node.Layout).Lock()
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { lock.Close() })
	if err := k.keys().Issue(pki.Admin); err != nil {
		return nil, err
	}
	if k.ControlPlane.public.IsValid() {
		if err := k.connect(ctx, node); err != nil {
			return nil, err
		}
	}
	return k.configure(ctx, node)
}

func (k Kubelet) keys() pki.Store { return pki.Store(folder.Of(k.Node.Layout)) }

// address is the node's, as its cluster knows it.
func (k Kubelet) address() string {
	return cmp.Or(k.ControlPlane.public.Addr(), k.Node.Addresses.Node).String()
}

// configure mounts the kubelet's folders, writes its files, and returns its command line.
func (k Kubelet) configure(ctx context.Context, node *rpc.Client) ([]string, error) {
	f, name := folder.Of(k.Node.Layout), nodes.Name(k.Node.Config)
	config, err := k.Config()
	if err != nil {
		return nil, err
	}
	// The kubelet uses fixed paths under its root, whatever its configuration says.
	if _, err := api.Bind.Do(ctx, node, api.Folder{Source: f.KubeletRoot(), Target: kubeletRoot}); err != nil {
		return nil, err
	}
	if err := saveShape(f, k.Node.Options); err != nil {
		return nil, err
	}
	// This follows the folder's lock, which would set a garbled checkpoint aside.
	if err := putFiles(ctx, k.Node.Layout, k.Files); err != nil {
		return nil, err
	}
	hosts := []string{name, k.address(), "127.0.0.1", "localhost"}
	serving := pki.Identity{File: kubeletServing, Authority: pki.ClusterCA, User: name, Hosts: hosts}
	if err := k.keys().Issue(serving); err != nil {
		return nil, err
	}
	// The user's resolv.conf usually names a loopback nameserver, which a pod cannot reach.
	resolvConf := dns.ResolvConf(dns.UserSearches(), []string{k.Node.Addresses.DNS.String()}, nil)
	if err := os.WriteFile(f.Path("resolv.conf"), []byte(resolvConf), 0o644); err != nil {
		return nil, err
	}
	if err := os.WriteFile(f.Path("kubelet.yaml"), config, 0o600); err != nil {
		return nil, err
	}
	if err := folder.SetLink(machine.PluginKubeconfig(k.Node.Layout), k.ControlPlane.PluginKubeconfig); err != nil {
		return nil, err
	}
	return k.commandLine(), nil
}

func putFiles(ctx context.Context, l layout.Layout, files spec.Files) error {
	if len(files) == 0 {
		return nil
	}
	client, err := roles.Machine.Connect(ctx, l)
	if err != nil {
		return err
	}
	defer client.Close()
	_, err = machine.PutFiles.Do(ctx, client, files)
	return err
}

func (k Kubelet) commandLine() []string {
	command := []string{
		k.Program.Path, "--config=" + folder.Of(k.Node.Layout).Path("kubelet.yaml"),
		"--hostname-override=" + nodes.Name(k.Node.Config), "--node-ip=" + k.address(),
	}
	if k.ControlPlane.Kubeconfig != "" {
		command = append(command, "--kubeconfig="+k.ControlPlane.Kubeconfig)
	}
	if k.Wrap != "" {
		command = slices.Concat([]string{"/bin/sh", "-c", fmt.Sprintf(`exec %s "$@"`, k.Wrap), "--wrap"}, command)
	}
	return append(command, k.Flags...)
}
