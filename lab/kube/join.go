package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"crib/internal/rpc"
	"crib/sandbox/api"
)

// Join makes k a node of the cluster in kubeconfig, whose API server reaches it at public.
func (k *Kubelet) Join(kubeconfig, public string) (err error) {
	if k.public, err = ParseAddress(public, kubeletPort); err != nil {
		return fmt.Errorf("--publish: %w", err)
	}
	if k.public.Addr().IsLoopback() {
		return errors.New("--publish: a node's address cannot be a loopback one; name your machine's address on its network")
	}
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err == nil {
		err = rest.LoadTLSFiles(config)
	}
	if err != nil {
		return fmt.Errorf("--kubeconfig %s: %w", kubeconfig, err)
	}
	if len(config.CAData) == 0 {
		return fmt.Errorf("--kubeconfig %s: it names no certificate authority, by which the kubelet could know its API server", kubeconfig)
	}
	server, err := url.Parse(config.Host)
	if err != nil {
		return fmt.Errorf("--kubeconfig %s: %w", kubeconfig, err)
	}
	k.kubeconfig, k.joinedCA = kubeconfig, config.CAData

	// In the node network, these two addresses are the node's own.
	host := server.Hostname()
	if strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	if address, err := netip.ParseAddrPort(host + ":" + cmp.Or(server.Port(), "443")); err == nil {
		if address.Addr().IsLoopback() || address.Addr() == k.public.Addr() {
			k.imported = address
		}
	}
	return nil
}

func (k Kubelet) connect(ctx context.Context, node *rpc.Client) error {
	if err := os.WriteFile(FolderOf(k.Node.Layout).cert(joinedCA), k.joinedCA, 0o600); err != nil {
		return err
	}
	if err := api.Publish.Take(ctx, node, api.Publication{Protocol: "tcp", Listen: k.public, NodePort: k.public.Port()}); err != nil {
		return err
	}
	// The kubelet reports only an address that it finds on an interface.
	if err := api.AddAddress.Take(ctx, node, k.public.Addr()); err != nil || !k.imported.IsValid() {
		return err
	}
	return api.ForwardToUser.Take(ctx, node, k.imported)
}

// ParseAddress reads IP or IP:PORT.
func ParseAddress(text string, defaultPort uint16) (netip.AddrPort, error) {
	address, err := netip.ParseAddrPort(text)
	if ip, ipErr := netip.ParseAddr(text); ipErr == nil {
		address, err = netip.AddrPortFrom(ip, defaultPort), nil
	}
	if err != nil || !address.Addr().Is4() || address.Addr().IsUnspecified() {
		return address, fmt.Errorf("%q is not one IPv4 address of this machine, with or without a :PORT", text)
	}
	return address, nil
}
