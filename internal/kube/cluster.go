package kube

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"crib/internal/kube/programs"
	"crib/internal/kube/services"
	"crib/sandbox/api"
)

// cluster is a one-node cluster. It ends with the kube role's process.
type cluster struct {
	plan     Plan
	node     api.NodeInfo
	client   *api.Client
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
	if err := await("the API server is ready", programs.APIServer, c.health(programs.APIServer)); err != nil {
		return err
	}
	if err := c.saveState(); err != nil {
		return err
	}
	nodeReady := c.nodeReadySince(time.Now())
	c.run(programs.Kubelet, c.plan.Kubelet.Program, kubelet, c.plan.Caller)
	c.start(programs.ControllerManager)
	c.start(programs.Scheduler)
	if err := errors.Join(c.guardResize(ctx), c.startServices(lasting)); err != nil {
		return err
	}
	if err := await("the node is Ready", programs.Kubelet, nodeReady); err != nil {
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

func (c *cluster) start(name string) {
	program := c.plan.Programs[name]
	c.run(name, program, slices.Concat([]string{program.Path}, c.flags(name), c.plan.Flags[name]), c.plan.Caller)
}

func (c *cluster) run(name string, program programs.Program, command []string, caller Caller) {
	caller.Env = componentEnv(caller.Env)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.components[name] = startComponent(name, program, command, caller, c.folder.Log(name))
}

func (c *cluster) component(name string) *component {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.components[name]
}

// sbin is where nft is, and is not on an ordinary user's PATH.
const sbin = ":/usr/local/sbin:/usr/sbin:/sbin"

// componentEnv leaves out what would send the components' own traffic to a proxy, or clash with etcd's flags.
func componentEnv(env []string) (kept []string) {
	for _, variable := range env {
		switch name, _, _ := strings.Cut(variable, "="); {
		case strings.HasSuffix(strings.ToUpper(name), "_PROXY"), strings.HasPrefix(name, "ETCD_"):
		case name == "PATH":
			kept = append(kept, variable+sbin)
		default:
			kept = append(kept, variable)
		}
	}
	return kept
}

func (c *cluster) startProxy() bool {
	var path string
	for _, variable := range componentEnv(c.plan.Caller.Env) {
		if value, ok := strings.CutPrefix(variable, "PATH="); ok {
			path = value
		}
	}
	if !slices.ContainsFunc(filepath.SplitList(path), func(dir string) bool { return isProgram(filepath.Join(dir, "nft")) }) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.problems = append(c.problems,
			`kube-proxy is not running, so Service addresses and node ports lead nowhere: it needs the program nft. Install the package nftables, then run "crib kube down" and "crib kube up".`)
		return false
	}
	c.start(programs.Proxy)
	return true
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// startServices serves the cluster's DNS on the node's address, and keeps its node ports on the user's loopback.
func (c *cluster) startServices(ctx context.Context) (err error) {
	if c.view, err = services.Watch(ctx, c.admin.config); err != nil {
		return fmt.Errorf("watch the Services: %w", err)
	}
	go c.view.PublishNodePorts(ctx, func(ctx context.Context, port services.NodePort) error {
		return api.Publish.Take(ctx, c.client, api.Publication{
			Protocol: port.Protocol, Listen: netip.AddrPortFrom(loopback, port.Port), NodePort: port.Port,
		})
	})
	return c.view.ServeDNS(ctx, netip.AddrPortFrom(c.node.Addresses.Node, 53), netip.AddrPortFrom(c.node.Addresses.DNS, 53))
}

// kubeletWarnings lifts from the log what would else be ignored in silence.
func (c *cluster) kubeletWarnings() (warnings []string) {
	for line := range strings.Lines(c.component(programs.Kubelet).output()) {
		if _, fields, found := strings.Cut(line, "strict decoding error: "); found {
			return []string{"the kubelet ignores part of its configuration: " + strings.ReplaceAll(strings.TrimSuffix(strings.TrimSpace(fields), `"`), `\"`, `"`)}
		}
	}
	return nil
}

func (c *cluster) restart(ctx context.Context, r Restarting) (warnings []string, err error) {
	old := c.component(r.Component)
	if old == nil {
		return nil, fmt.Errorf("%s was never started", r.Component)
	}
	program, command := c.plan.Programs[r.Component], old.command
	if r.Component == programs.Kubelet {
		if command, err = c.kubeletCommand(ctx, r.Kubelet); err != nil { // before the old one goes
			return nil, err
		}
		program = r.Kubelet.Program
		c.mu.Lock()
		c.plan.Kubelet = r.Kubelet
		c.mu.Unlock()
	}
	old.stop()
	c.run(r.Component, program, command, r.Caller)
	if err := c.await(ctx, r.Caller, []string{r.Component}, r.Component, r.Component+" is healthy", c.health(r.Component)); err != nil {
		return nil, err
	}
	if r.Component == programs.Kubelet {
		warnings = c.kubeletWarnings()
	}
	return warnings, nil
}

// stop leaves etcd for last, so that nothing loses a write.
func (c *cluster) stop() {
	var others sync.WaitGroup
	for _, name := range Components[1:] {
		if running := c.component(name); running != nil {
			others.Go(running.stop)
		}
	}
	others.Wait()
	if etcd := c.component(programs.Etcd); etcd != nil {
		etcd.stop()
	}
}

func (c *cluster) inspect(ctx context.Context) Status {
	status := Status{Running: true, Server: c.server, Kubeconfig: c.folder.Kubeconfig(), Node: c.nodeName}
	_, status.NodeReady = c.readyNode(ctx)
	for _, name := range Components {
		if running := c.component(name); running != nil {
			status.Components = append(status.Components, running.inspect())
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	status.Problems = slices.Concat(c.problems, c.view.Problems())
	return status
}
