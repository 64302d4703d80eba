// Package machine is the computer that a kubelet believes it runs on: its shape, and the things that happen to it.
//
//	crib kubelet, or the kube role --RunKubelet--> the machine role --starts--> the kubelet
//	a command, a step or a fault   --event.Happen-->      |
//	                                                      +--sandbox/api--> the node
//
// The role is the kubelet's parent, as systemd is on a real node. So it decides what the kubelet
// sees, and can end it and start it again without the caller of RunKubelet noticing.
//
// Read machine.go first, then kubelet.go and events.go.
package machine

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"

	"crib/internal/rpc"
	"crib/lab/clock"
	"crib/lab/plugins"
	"crib/lab/roles"
	"crib/lab/spec"
	"crib/sandbox/api"
	"crib/sandbox/launch"
	"crib/sandbox/layout"
)

// RoleName is the argv[0] of the role. It runs in the node network.
const RoleName = string(roles.Machine)

type machine struct {
	layout  layout.Layout
	node    *rpc.Client
	kubelet *kubelet

	shape           spec.Shape
	cgroup          api.Cgroup
	view            view
	topologyWritten func() error // writes the view's CPUs and NUMA nodes, the first time
	plugins         *plugins.Set
	meter           *meter

	invocation    atomic.Pointer[invocation] // nil while there is no kubelet
	logind        logind
	disconnection disconnection
	power         power
}

// Main runs the role. It is given the plugins' tap, because package tap itself calls this one.
func Main(newTap func(node *rpc.Client) plugins.Tap) error {
	return launch.Serve(func(l layout.Layout) (func() error, error) {
		if err := clock.Of(l).Join(); err != nil {
			return nil, err
		}
		m := &machine{layout: l, node: rpc.NewClient(l.NodeSocket())}
		m.kubelet = newKubelet(m.node, clock.Of(l), m.prepareKubelet)
		m.meter = m.newMeter()
		if err := m.loadShape(); err != nil {
			return nil, err
		}
		m.plugins = plugins.New(m.shape, newTap(m.node))
		if err := m.startLogind(); err != nil {
			return nil, err
		}
		listener, err := launch.Listen(roles.Machine.Socket(l))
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
	m.shape, err = spec.ShapeOf(info.Options)
	if err != nil {
		return err
	}
	m.cgroup = info.Cgroup
	m.view, m.topologyWritten = kubeletView, sync.OnceValue(m.writeTopology)
	return m.view.ensureBootID()
}

// routes lists the role's calls. Each is declared in the file that handles it.
func (m *machine) routes() http.Handler {
	mux := http.NewServeMux()
	Inspect.Handle(mux, m.inspect)
	RunKubelet.Handle(mux, m.runKubelet)
	InspectKubelet.Handle(mux, m.kubelet.inspect)
	m.events().Handle(mux)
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
