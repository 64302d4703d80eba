// Package machine is the computer that a kubelet believes it runs on: its shape, and the things that happen to it.
//
//	crib kubelet, or the kube role --RunKubelet--> the machine role --starts--> the kubelet
//	crib node, or a fault rule     --other calls-->       |
//	                                                      +--sandbox/api--> the node
//
// The role is the kubelet's parent, as systemd is on a real node. So it decides what the kubelet
// sees, and can end it and start it again without the caller of RunKubelet noticing.
//
// Read machine.go first, then kubelet.go.
package machine

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"sync"
	"sync/atomic"

	"crib/internal/rpc"
	"crib/lab/plugins"
	"crib/lab/trace"
	"crib/sandbox/api"
	"crib/sandbox/launch"
	"crib/sandbox/layout"
)

// RoleName is the argv[0] of the role. It runs in the node network, from its first use until "crib down".
const RoleName = "crib-machine"

// Connect starts the role unless it runs, and returns a client of it.
func Connect(ctx context.Context, l layout.Layout) (*rpc.Client, error) {
	node := rpc.NewClient(l.NodeSocket())
	defer node.Close()
	if _, err := api.StartRole.Do(ctx, node, RoleName); err != nil {
		return nil, err
	}
	return rpc.NewClient(socket(l)), nil
}

func socket(l layout.Layout) string { return filepath.Join(l.Run, "mach.sock") }

type machine struct {
	layout  layout.Layout
	node    *rpc.Client
	kubelet *kubelet

	shape           Shape
	view            view
	topologyWritten func() error // writes the view's CPUs and NUMA nodes, the first time
	plugins         *plugins.Set
	meter           *meter

	invocation    atomic.Pointer[invocation] // nil while there is no kubelet
	logind        logind
	disconnection disconnection
	clockMu       sync.Mutex // held while the clock is stepped
	power         power
}

// Main runs the role. It is given the plugins' tap, because package tap itself calls this one.
func Main(newTap func(node *rpc.Client) plugins.Tap) error {
	return launch.Serve(func(l layout.Layout) (func() error, error) {
		m := &machine{layout: l, node: rpc.NewClient(l.NodeSocket())}
		m.kubelet = newKubelet(m.node, m.prepareKubelet)
		m.meter = m.newMeter()
		if err := m.loadShape(); err != nil {
			return nil, err
		}
		m.plugins = plugins.New(m.shape.Config, m.shape.NUMANodes(), newTap(m.node))
		if err := m.startLogind(); err != nil {
			return nil, err
		}
		listener, err := launch.Listen(socket(l))
		if err != nil {
			return nil, err
		}
		return func() error { return http.Serve(listener, m.routes()) }, nil
	})
}

// loadShape gets the shape from the node, and readies the view.
func (m *machine) loadShape() error {
	info, err := api.Info.Do(context.Background(), m.node, rpc.None{})
	if err != nil {
		return err
	}
	m.shape, err = ShapeOf(info.Options)
	if err != nil {
		return err
	}
	m.view, m.topologyWritten = kubeletView, sync.OnceValue(m.writeTopology)
	return m.view.ensureBootID()
}

// routes lists the role's calls. Each is declared in the file that handles it.
func (m *machine) routes() http.Handler {
	mux := http.NewServeMux()
	Inspect.Handle(mux, m.inspect)
	RunKubelet.Handle(mux, m.runKubelet)
	KillKubelet.Handle(mux, m.killKubelet)
	AddPressure.Handle(mux, m.addPressure)
	EndPressure.Handle(mux, m.endPressure)
	Disconnect.Handle(mux, m.disconnect)
	Reconnect.Handle(mux, m.reconnect)
	StepClock.Handle(mux, m.stepClock)
	SetDeviceHealth.Handle(mux, m.setDeviceHealth)
	StopPlugin.Handle(mux, m.stopPlugin)
	StartPlugin.Handle(mux, m.startPlugin)
	RestartPlugin.Handle(mux, m.restartPlugin)
	InspectKubelet.Handle(mux, m.kubelet.inspect)
	Reboot.Handle(mux, m.reboot)
	return mux
}

// prepareKubelet runs on the thread that is about to start a kubelet, and that ends with it. The kubelet
// inherits what is done to that thread. It returns variables to add to the kubelet's environment.
func (m *machine) prepareKubelet() (env []string, err error) {
	if err := m.bootPlugins(); err != nil {
		return nil, err
	}
	if err := m.view.enter(); err != nil {
		return nil, err
	}
	if err := m.view.cover(bootIDFile); err != nil {
		return nil, err
	}
	if err := m.showShape(); err != nil {
		return nil, err
	}
	if err := m.showUsage(); err != nil {
		return nil, err
	}
	return []string{m.busEnv()}, nil
}

// KillKubelet ends the kubelet with SIGKILL, and lets the next one start.
const KillKubelet rpc.Call[rpc.None, rpc.None] = "KillKubelet"

func (m *machine) killKubelet(ctx context.Context, _ rpc.None) (rpc.None, error) {
	m.record(ctx, "kill-kubelet", "the kubelet is killed")
	release := m.kubelet.killAndHold()
	release()
	return rpc.None{}, nil
}

// record adds a line to the trace. Programs read the action, so it must not change between releases.
func (m *machine) record(ctx context.Context, action, format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	trace.Publish(ctx, m.node, trace.Event{Kind: trace.Node, Scope: trace.ScopeOf(ctx), Action: action, Text: text})
}
