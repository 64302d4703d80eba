package plugins

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	deviceplugin "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"crib/internal/guard"
	"crib/lab/tap"
)

// Kind is how devices reach a kubelet.
type Kind string

const (
	KindDevicePlugin Kind = "device-plugin"
	KindDRA          Kind = "dra"
)

// pluginRegistry is the folder in which the kubelet looks for the sockets of DRA and CSI plugins.
const pluginRegistry = "/var/lib/kubelet/plugins_registry"

// plugin is what the two kinds have in common.
type plugin struct {
	kind    Kind
	devices *devices
	tap     tap.Plugins

	watches  atomic.Int32 // open calls of a device plugin's ListAndWatch
	accepted atomic.Bool  // the kubelet's verdict on a DRA plugin
	problem  atomic.Pointer[string]

	// Set.mu guards the rest.
	keptDown   bool
	stoppedAt  time.Time
	end        func() // nil unless it runs
	node       Node   // as given to start
	kubeconfig string // what node.Kubeconfig held then
}

// start does nothing if the plugin runs.
func (p *plugin) start(node Node) error {
	if p.end != nil {
		return nil
	}
	p.node, p.kubeconfig = node, node.readKubeconfig()
	start := startDevicePlugin
	if p.kind == KindDRA {
		start = startDRA
	}
	run, err := start(p)
	if err != nil {
		return fmt.Errorf("start the plugin of %s: %w", p.devices.name, err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := guard.Start(func() error {
		run(ctx)
		return nil
	})
	p.end = func() {
		cancel()
		<-done //nolint:errcheck // it can only be a panic, which is in the log
	}
	return nil
}

func (p *plugin) stop() {
	if p.end == nil {
		return
	}
	p.end()
	p.end = nil
	p.accepted.Store(false)
	p.report(nil)
}

func (p *plugin) state() State {
	switch {
	case p.keptDown:
		return Stopped
	case p.end == nil:
		return Waiting
	case p.watches.Load() > 0 || p.accepted.Load():
		return Registered
	}
	return Listening
}

// outdated reports whether the kubelet's folder has been emptied since the plugin started,
// as by "crib kube reset", or the next kubelet has another name or another API server.
func (p *plugin) outdated(next Node) bool {
	_, err := os.Stat(p.socket())
	return err != nil || p.kind == KindDRA && (p.node != next || p.kubeconfig != next.readKubeconfig())
}

func (n Node) readKubeconfig() string {
	text, _ := os.ReadFile(n.Kubeconfig) // there is none without an API server
	return string(text)
}

// report keeps the latest problem for Status, and logs each new one. nil means that there is none.
func (p *plugin) report(err error) {
	if err == nil {
		p.problem.Store(nil)
		return
	}
	problem := err.Error()
	if last := p.problem.Swap(&problem); last == nil || *last != problem {
		slog.Warn("a plugin has a problem", "device", p.devices.name, "error", problem)
	}
}

// fileName is the plugin's name without its slash. No two names give the same, since a domain has no underscore.
func (p *plugin) fileName() string { return strings.ReplaceAll(p.devices.name, "/", "_") }

func (p *plugin) socket() string {
	if p.kind == KindDRA {
		return filepath.Join(pluginRegistry, p.fileName()+".sock")
	}
	return filepath.Join(deviceplugin.DevicePluginPath, p.fileName()+".sock")
}

// serve serves on a new socket. Stopping the server removes that.
func (p *plugin) serve(register func(*grpc.Server)) (stop func(), err error) {
	if err := os.MkdirAll(filepath.Dir(p.socket()), 0o750); err != nil {
		return nil, err
	}
	_ = os.Remove(p.socket()) // one that is left from a crash; Listen reports whatever else is in the way
	listener, err := net.Listen("unix", p.socket())
	if err != nil {
		return nil, err
	}
	server := grpc.NewServer(p.tap.ServerOptions(func() string { return p.devices.name })...)
	register(server)
	guard.Go(func() { _ = server.Serve(p.tap.Listener(listener)) }) // it returns only when stopped
	return func() {
		server.Stop()
		listener.Close() // in case Serve has yet to begin: it would remove the next server's socket
	}, nil
}
