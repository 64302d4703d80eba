package kube

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"crib/internal/guard"
	"crib/internal/rpc"
	"crib/lab/kube/programs"
	"crib/lab/kube/services"
	"crib/sandbox/api"
)

// cluster is a one-node cluster. It ends with the kube role's process.
type cluster struct {
	plan     Plan
	node     api.NodeInfo
	client   *rpc.Client
	folder   Folder
	nodeName string
	server   string // the API server's URL, the same inside the sandbox and outside
	lock     *os.File
	admin    adminClient
	view     *services.View

	mu         sync.Mutex
	components map[string]*component
	problems   []string
}

// up reports each step, and returns once pods can run.
func (c *cluster) up(ctx context.Context, report func(Step)) error {
	lasting := context.WithoutCancel(ctx)
	if err := c.prepare(lasting); err != nil {
		return err
	}
	kubelet, err := c.kubeletCommand(ctx, c.plan.Kubelet)
	if err != nil {
		return err
	}
	await := func(text, blame string, done func(context.Context) bool) error {
		if err := c.await(ctx, c.plan.Caller, Components, blame, text, done); err != nil {
			return err
		}
		report(Step{Text: text})
		return nil
	}

	c.start(programs.Etcd)
	// The API server would back off for a second from a port that is still closed.
	if err := await("etcd is listening", programs.Etcd, c.health(programs.Etcd)); err != nil {
		return err
	}
	c.start(programs.APIServer)
	// The kubelet needs none of the roles that the API server goes on to create, so it gets a head start.
	answers := func(ctx context.Context) bool { return c.admin.exists(ctx, "/livez/ping") }
	if err := await("the API server answers", programs.APIServer, answers); err != nil {
		return err
	}
	nodeReady := c.nodeReadySince(time.Now())
	c.run(programs.Kubelet, c.plan.Kubelet.Program, kubelet, c.plan.Caller)
	if err := await("the API server is ready", programs.APIServer, c.health(programs.APIServer)); err != nil {
		return err
	}
	if err := c.saveState(); err != nil {
		return err
	}
	c.start(programs.ControllerManager)
	c.start(programs.Scheduler)
	extras := guard.Start(func() error { return errors.Join(c.guardResize(ctx), c.startServices(lasting)) })
	if err := await("the node is Ready", programs.Kubelet, nodeReady); err != nil {
		return err
	}
	if err := <-extras; err != nil {
		return err
	}
	// kube-proxy too would back off, from a node that is not there yet.
	hasProxy := c.startProxy()
	if err := await("pods can run", programs.ControllerManager, c.podsCanRun); err != nil {
		return err
	}
	if hasProxy {
		if err := await("Services work", programs.Proxy, c.health(programs.Proxy)); err != nil {
			return err
		}
	}
	for _, problem := range append(c.inspect(ctx).Problems, c.kubeletWarnings()...) {
		report(Step{Text: problem, Warning: true})
	}
	return c.folder.writeKubeconfig(c.folder.Kubeconfig(), c.nodeName, c.server, admin)
}

func (c *cluster) prepare(ctx context.Context) (err error) {
	f := c.folder
	if c.lock, err = f.claim(); err != nil {
		return err
	}
	if err := c.settleAddresses(ctx); err != nil {
		return err
	}
	if _, err := f.authority(serviceAccounts); err != nil {
		return err
	}
	if err := f.issue(c.identities()...); err != nil {
		return err
	}
	for _, user := range []string{admin, programs.ControllerManager, programs.Scheduler, programs.Proxy, programs.Kubelet} {
		if err := f.writeKubeconfig(f.kubeconfigOf(user), c.nodeName, c.server, user); err != nil {
			return err
		}
	}
	config, err := clientcmd.BuildConfigFromFlags("", f.kubeconfigOf(admin))
	if err != nil {
		return err
	}
	c.admin, err = newAdminClient(config)
	return err
}

func (c *cluster) kubeletCommand(ctx context.Context, options KubeletOptions) ([]string, error) {
	options.Flags = slices.Concat(c.plan.Flags[programs.Kubelet], options.Flags)
	return Kubelet{KubeletOptions: options, Node: c.node, kubeconfig: c.folder.kubeconfigOf(programs.Kubelet)}.prepare(ctx, c.client)
}
