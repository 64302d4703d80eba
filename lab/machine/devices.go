package machine

import (
	"context"
	"path/filepath"

	"crib/internal/rpc"
	"crib/lab/plugins"
	"crib/sandbox/layout"
)

const (
	// SetDeviceHealth has a device's plugin report it as healthy or not.
	SetDeviceHealth rpc.Call[DeviceHealth, rpc.None] = "SetDeviceHealth"
	// StopPlugin ends the plugin of the named devices, and keeps it down.
	StopPlugin rpc.Call[string, rpc.None] = "StopPlugin"
	// StartPlugin undoes StopPlugin. It returns once the plugin listens, unless that waits for a kubelet.
	StartPlugin rpc.Call[string, plugins.State] = "StartPlugin"
	// RestartPlugin is StopPlugin and StartPlugin. It goes on if the caller hangs up.
	RestartPlugin rpc.Call[string, plugins.State] = "RestartPlugin"
)

// DeviceHealth is the request of SetDeviceHealth.
type DeviceHealth struct {
	Name    string
	Index   int
	Healthy bool
}

// PluginKubeconfig is where the caller of RunKubelet links to a kubeconfig for the DRA plugins, if there is a cluster.
func PluginKubeconfig(l layout.Layout) string { return filepath.Join(l.Run, "plugins.kubeconfig") }

// bootPlugins comes just before each kubelet, since the plugins' sockets are in that one's folder.
func (m *machine) bootPlugins() error {
	node := plugins.Node{Kubeconfig: PluginKubeconfig(m.layout)}
	if kubelet := m.invocation.Load(); kubelet != nil {
		node.Name = kubelet.flag("--hostname-override")
	}
	return m.plugins.Boot(node)
}

func (m *machine) setDeviceHealth(ctx context.Context, d DeviceHealth) (rpc.None, error) {
	health := "unhealthy"
	if d.Healthy {
		health = "healthy"
	}
	changing := func() { m.record(ctx, "device-"+health, "device %d of %s is %s", d.Index, d.Name, health) }
	return rpc.None{}, m.plugins.SetHealth(d.Name, d.Index, d.Healthy, changing)
}

func (m *machine) stopPlugin(ctx context.Context, name string) (rpc.None, error) {
	stopping := func() { m.record(ctx, "stop-plugin", "the plugin of %s is stopped", name) }
	return rpc.None{}, m.plugins.Stop(name, stopping)
}

func (m *machine) startPlugin(ctx context.Context, name string) (plugins.State, error) {
	ctx = context.WithoutCancel(ctx) // the start may be a second away, and belongs in the trace all the same
	starting := func() { m.record(ctx, "start-plugin", "the plugin of %s is started", name) }
	return m.plugins.Start(name, starting)
}

func (m *machine) restartPlugin(ctx context.Context, name string) (plugins.State, error) {
	if _, err := m.stopPlugin(ctx, name); err != nil {
		return "", err
	}
	return m.startPlugin(ctx, name)
}
