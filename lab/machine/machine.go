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
	"crib/lab/drivers"
	"crib/lab/nodeview"
	"crib/lab/plugins"
	"crib/lab/roles"
	"crib/lab/runtimes"
	"crib/lab/spec"
	"crib/lab/tap"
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
	hasOtherRuntime bool
	view            view
	topologyWritten func() error // writes the view's CPUs and NUMA nodes, the first time
	plugins         *plugins.Set
	drivers         *drivers.Set
	meter           *meter

	invocation    atomic.Pointer[invocation] // nil while there is no kubelet
	logind        logind
	disconnection disconnection
	power         power
}

// Main runs the role.
func Main() error {
	return launch.Serve(func(l layout.Layout) (func() error, error) {
		if err := clock.Of(l).Join(); err != nil {
			return nil, err
		}
		m := &machine{layout: l, node: rpc.NewClient(l.NodeSocket())}
		m.kubelet = newKubelet(m.node, clock.Of(l), m.prepareKubelet)
		m.meter = m.newMeter()
		info, err := api.Info.Do(context.Background(), m.node, rpc.None{})
		if err != nil {
			return nil, err
		}
		if err := m.loadShape(info); err != nil {
			return nil, err
		}
		pluginTap := tap.NewPlugins(m.node, info.Config)
		m.plugins, m.drivers = plugins.New(m.shape, pluginTap), drivers.New(pluginTap)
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

// loadShape also readies the view.
func (m *machine) loadShape(info api.NodeInfo) (err error) {
	m.shape, err = spec.ShapeOf(info.Options)
	if err != nil {
		return err
	}
	m.cgroup, m.hasOtherRuntime = info.Cgroup, runtimes.Of(info.Options).Exists()
	m.view, m.topologyWritten = kubeletView, sync.OnceValue(m.writeTopology)
	if m.hasImageDisk() {
		if err := mountImageDisk(); err != nil {
			return err
		}
	}
	if _, err := nodeview.BootID(); err == nil {
		return nil // this role replaces one that has died
	}
	return nodeview.Boot(clock.Of(m.layout))
}

// routes lists the role's calls. Each is declared in the file that handles it.
func (m *machine) routes() http.Handler {
	mux := http.NewServeMux()
	Inspect.Handle(mux, m.inspect)
	RunKubelet.Handle(mux, m.runKubelet)
	PutFiles.Handle(mux, m.putFiles)
	ListDrivers.Handle(mux, m.listDrivers)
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
	if err := m.view.cover(nodeview.BootIDFile); err != nil {
		return nil, err
	}
	if err := nodeview.ShowUptime(clock.Of(m.layout)); err != nil {
		return nil, err
	}
	if err := m.showShape(); err != nil {
		return nil, err
	}
	if err := m.interceptCalls(); err != nil {
		return nil, err
	}
	return []string{m.busEnv()}, nil
}
