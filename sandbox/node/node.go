// Package node is PID 1 of the sandbox. It owns the namespaces, the network, every
// container process and the streaming server, and it keeps the CRI server running.
// When it ends, the kernel ends everything else.
//
// Read node.go first, then routes.go, which leads from each call of package api to its handler.
package node

import (
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"crib/internal/guard"
	"crib/net/nodenet"
	"crib/sandbox/api"
	"crib/sandbox/container"
	"crib/sandbox/disk"
	"crib/sandbox/launch"
	"crib/sandbox/layout"
	"crib/sandbox/pod"
	"crib/sandbox/process/sealed"
	"crib/stream"
)

type node struct {
	config    api.Config
	network   *nodenet.Network
	streams   *stream.Server
	streamURL string
	runtime   container.Runtime
	server    *supervisor
	watchers  watchers
	observer  Observer
	roles     roles
	binds     binds
	added     added
	firstBoot disk.Snapshot
	power     sync.Mutex     // held by each step of a reboot
	quit      chan os.Signal // see shutdown.go
	draining  atomic.Bool

	mu         sync.Mutex
	startedAt  time.Time
	pods       map[string]*pod.Pod
	containers map[string]*container.Container
}

// Main runs the node. It must be called on the main thread.
func Main(observer Observer) error {
	// Keep the descriptors that came from the launcher, such as the sandbox's lock, from every child.
	if err := unix.CloseRange(launch.SocketFD, ^uint(0), unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return fmt.Errorf("close_range: %w", err)
	}
	n := &node{
		observer: observer, quit: make(chan os.Signal, 1),
		roles: roles{byName: map[string]role{}}, binds: binds{targets: map[string]bool{}},
		pods: map[string]*pod.Pod{}, containers: map[string]*container.Container{},
	}
	// Under nohup these signals arrive ignored, and containers would inherit that. A handler undoes it.
	terminate := make(chan os.Signal, 1)
	signal.Notify(terminate, syscall.SIGTERM, syscall.SIGHUP)
	signal.Notify(n.quit, syscall.SIGINT)

	config, launcher, err := launch.ReadConfig()
	if err != nil {
		return err
	}
	n.config = config
	err = n.boot()
	launch.Report(launcher, err)
	if err != nil {
		return err
	}
	slog.Info("sandbox is up", "name", config.Layout.Name, "version", config.Version, "ids", config.IDs.Mode)
	if !n.config.Cgroup.Exists() {
		slog.Warn("limits are not enforced", "reason", n.config.Cgroup.WhyNone)
	}
	n.awaitQuit(terminate)
	n.stop()
	observer.Stopped()
	return nil
}

func (n *node) boot() error {
	unix.Umask(0o022) // every child inherits it, and the user's may be anything
	if err := n.observer.Starting(n.config); err != nil {
		return err
	}
	n.startedAt = time.Now()
	binary, err := n.openBinary()
	if err != nil {
		return err
	}
	// The server's Go runtime starts while the disk is being mounted. pivot_root(2) takes it along to the new root.
	server, err := forkRole(binary, launch.ServerName)
	if err != nil {
		return err
	}
	if err := prepareNamespaces(n.config); err != nil {
		return err
	}
	// This thread is now in the node network. The rest runs on other threads, which are still in the user's.
	return <-guard.Start(func() error { return n.start(binary, server) })
}

// openBinary comes early, since the binary's mount leaves the namespace with the host's root.
func (n *node) openBinary() (binary sealed.Binary, err error) {
	if n.config.Layout.Node != "" {
		return sealed.Inherited(), nil
	}
	if binary, err = sealed.Open(); err == nil {
		n.added.nest, err = launch.NewNest(binary)
	}
	return binary, err
}

func (n *node) start(binary sealed.Binary, server *idleRole) error {
	n.runtime = container.Runtime{Layout: n.config.Layout, Binary: binary, IDs: n.config.IDs, Changed: n.statusChanged}

	// Listen early, so that the server can start while the network is being set up. Its
	// first call waits in this socket's backlog until the node serves it, below.
	control, err := launch.Listen(n.config.Layout.NodeSocket())
	if err != nil {
		return err
	}
	n.server = &supervisor{binary: binary, layout: n.config.Layout, observer: n.observer}
	serverUp := guard.Start(func() error { return n.server.adopt(server) })

	probed := guard.Start(func() error { return probeData(n.config.Layout.Data) })
	listed := guard.Start(func() (err error) {
		if n.runtime.Template, err = container.NewTemplate(); err != nil {
			return err
		}
		n.firstBoot, err = disk.TakeSnapshot()
		return err
	})
	if err := n.startNetwork(); err != nil {
		return fmt.Errorf("set up the network: %w", err)
	}
	if err := n.startStreams(); err != nil {
		return fmt.Errorf("start the streaming server: %w", err)
	}
	if err := <-listed; err != nil {
		return err
	}
	serve("control", control, (&http.Server{Handler: n.routes()}).Serve)
	if err := <-probed; err != nil {
		return err
	}
	return <-serverUp
}

func (n *node) startNetwork() (err error) {
	n.network, err = nodenet.Start(nodenet.Options{
		Namespace: layout.NodeNetwork, AllowHostLoopback: n.config.Options.AllowHostLoopback,
		Address: n.config.Address, Pods: n.config.Pods,
	})
	return err
}

// startStreams listens on the same loopback port in the user's network and the
// node's, so that one URL serves both crictl and the kubelet.
func (n *node) startStreams() error {
	outside, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return err
	}
	address := netip.MustParseAddrPort(outside.Addr().String())
	inside, err := n.network.Listen(address)
	if err != nil {
		return err
	}
	n.streamURL = "http://" + address.String()
	n.streams = stream.NewServer(sessions{n}, n.streamURL)
	serve("streaming", outside, n.streams.Serve)
	serve("streaming", inside, n.streams.Serve)
	return nil
}

// serve runs a server in the background.
func serve(name string, listener net.Listener, run func(net.Listener) error) {
	guard.Go(func() {
		err := run(listener)
		slog.Error("a listener has failed", "name", name, "error", err)
	})
}
