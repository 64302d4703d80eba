package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"crib/lab/folder"
	"crib/lab/node"
	"crib/lab/objects"
	"crib/lab/pki"
	"crib/lab/programs"
	"crib/lab/supervise"
	"crib/sandbox/layout"
)

// apiForKubelet is an address of the API server that only the kubelet uses,
// so that "crib node disconnect" can tell its packets from the other components'.
var apiForKubelet = netip.AddrFrom4([4]byte{127, 0, 0, 2})

// controlPlane is etcd, the API server, the controller manager and the scheduler.
type controlPlane struct {
	*sandbox
	api   *objects.Client // as the administrator
	saved savedState      // what the state file holds

	// See lend.go for these.
	lender   *layout.Layout // the sandbox of etcd and the API server, if not this one
	apiFlags []string
	snapshot *snapshot
}

// server returns the API server's URL, which is the same inside the sandbox and outside.
func (c *controlPlane) server() string { return c.urlAt(loopback) }

func (s *sandbox) urlAt(address netip.Addr) string {
	return "https://" + netip.AddrPortFrom(address, s.plan.API.Port()).String()
}

// prepare makes what the components need before any starts: addresses, certificates and kubeconfigs.
func (c *controlPlane) prepare(ctx context.Context) (err error) {
	if err := c.loadState(); err != nil {
		return err
	}
	settleAddresses := c.chooseAddresses
	if c.lender != nil {
		settleAddresses = c.borrow
	}
	if err := settleAddresses(ctx); err != nil {
		return err
	}
	if _, err := c.keys.LoadOrCreateCA(serviceAccounts); err != nil {
		return err
	}
	if err := c.keys.Issue(c.identities()...); err != nil {
		return err
	}
	if err := folder.LinkKubeconfig(c.info.Layout); err != nil {
		return err
	}
	for user, address := range map[string]netip.Addr{
		pki.Admin.File: loopback, programs.ControllerManager: loopback, programs.Scheduler: loopback,
		programs.Proxy: loopback, programs.Kubelet: apiForKubelet,
	} {
		if err := c.keys.WriteKubeconfig(c.keys.Kubeconfig(user), c.nodeName(), c.urlAt(address), user); err != nil {
			return err
		}
	}
	c.api, err = objects.New(c.keys.Kubeconfig(pki.Admin.File))
	return err
}

// forNode returns what the node in this sandbox must know.
func (s *sandbox) forNode(server *objects.Client) node.ControlPlane {
	return node.ControlPlane{
		Kubeconfig: s.keys.Kubeconfig(programs.Kubelet), PluginKubeconfig: s.keys.Kubeconfig(pki.Admin.File),
		ProxyKubeconfig: s.keys.Kubeconfig(programs.Proxy),
		API:             server, Service: s.plan.Services.Addr().Next(), DNS: s.info.Addresses.ClusterDNS,
	}
}

// startAPIServer returns the steps after which it answers. A borrowed one does so already.
func (c *controlPlane) startAPIServer() []step {
	if c.lender != nil {
		return nil
	}
	answers := supervise.Check(func(ctx context.Context) bool { return c.api.OK(ctx, "/livez/ping") })
	return []step{
		// If the API server found etcd's port closed, it would wait a second before it tried again.
		c.start(supervise.Command{Name: programs.Etcd, Run: etcdRunner(), Answers: etcdListens}),
		{goal: goal("etcd is listening", programs.Etcd, supervise.Check(etcdListens).Poll)},
		c.start(supervise.Command{Name: programs.APIServer, Answers: c.isReady}),
		{goal: goal("the API server answers", programs.APIServer, answers.Poll)},
	}
}

// start returns the step that completes a command from the plan, and runs it.
func (c *controlPlane) start(command supervise.Command) step {
	return step{do: func(context.Context) error {
		command.Program, command.Caller = c.plan.Programs[command.Name], c.plan.background()
		command.Args = append([]string{command.Program.Path}, c.flags(command.Name)...)
		c.group.Start(command)
		return nil
	}}
}

func (c *controlPlane) isReady(ctx context.Context) bool { return c.api.OK(ctx, "/readyz") }

func etcdListens(ctx context.Context) bool {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", strings.TrimPrefix(etcdClients, "https://"))
	return err == nil && conn.Close() == nil
}

// awaitDefaults waits for what the first pod needs of the controller manager:
// the default service account, and the ConfigMap with the cluster's CA.
func (c *controlPlane) awaitDefaults(ctx context.Context) error {
	for kind, name := range map[string]string{"serviceaccounts": "default", "configmaps": "kube-root-ca.crt"} {
		ref := objects.Ref{Kind: kind, Namespace: "default", Name: name}
		if err := objects.Await(ctx, c.api, ref, func(*objects.Header) bool { return true }); err != nil {
			return err
		}
	}
	return nil
}

// correctServicePort makes the Service "kubernetes" lead to the API server's present port. An API server
// writes that port only if it finds no endpoint, and one that was killed has left its own, with the port of that time.
func (c *controlPlane) correctServicePort(ctx context.Context) error {
	const slice = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices/kubernetes"
	type port struct{ Port uint16 }
	found, err := objects.Get[struct{ Ports []port }](ctx, c.api, slice)
	isStale := slices.ContainsFunc(found.Ports, func(p port) bool { return p.Port != c.plan.API.Port() })
	if errors.Is(err, objects.ErrNoObject) || err == nil && !isStale {
		return nil
	}
	ports := fmt.Sprintf(`"ports": [{"name": "https", "port": %d, "protocol": "TCP"}]`, c.plan.API.Port())
	endpoints := fmt.Appendf(nil, `{"subsets": [{"addresses": [{"ip": %q}], %s}]}`, c.info.Addresses.Node, ports)
	// The API server copies the Endpoints to the EndpointSlice, but only every 10 s.
	err = cmp.Or(err, c.api.Patch(ctx, "/api/v1/namespaces/default/endpoints/kubernetes", endpoints))
	if err := cmp.Or(err, c.api.Patch(ctx, slice, []byte("{"+ports+"}"))); err != nil {
		return fmt.Errorf("correct the port of the Service default/kubernetes: %w", err)
	}
	return nil
}
