package machine

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"crib/internal/cause"
	"crib/lab/drivers"
	"crib/lab/event"
	"crib/lab/plugins"
	"crib/sandbox/layout"
)

// PluginKubeconfig is where the caller of RunKubelet links to a kubeconfig for the DRA plugins, if there is a cluster.
func PluginKubeconfig(l layout.Layout) string { return filepath.Join(l.Run, "plugins.kubeconfig") }

// bootPlugins comes just before each kubelet, since the plugins' sockets are in that one's folder.
func (m *machine) bootPlugins() error {
	node := plugins.Node{Kubeconfig: PluginKubeconfig(m.layout)}
	if kubelet := m.invocation.Load(); kubelet != nil {
		node.Name = kubelet.flag("--hostname-override")
		if kubelet.flag("--kubeconfig") != "" { // a lone kubelet has no CSI
			if err := m.drivers.WatchSidecars(); err != nil {
				return err
			}
		}
	}
	return m.plugins.Boot(node)
}

// ofOwnPlugin refuses an event for a user's driver, whose devices and whose start crib cannot command.
func (m *machine) ofOwnPlugin(handle event.Handler) event.Handler {
	return func(ctx context.Context, r event.Request) (event.Outcome, error) {
		if slices.ContainsFunc(m.usersDrivers(), func(d drivers.Status) bool { return d.Name == r.Device }) {
			return event.Outcome{}, cause.Invalid.Errorf(
				"%s is a driver of yours, and only crib's own plugins take %s; use %s or %s",
				r.Device, r.Do, event.KillPlugin, event.RestartPlugin)
		}
		return handle(ctx, r)
	}
}

func (m *machine) setDeviceHealth(ctx context.Context, r event.Request) (event.Outcome, error) {
	index, health := r.DeviceIndex(), strings.TrimPrefix(string(r.Do), "device-")
	changing := func() { m.record(ctx, r.Do, "device %d of %s is %s", index, r.Device, health) }
	err := m.plugins.SetHealth(r.Device, index, r.Do == event.DeviceHealthy, changing)
	return event.Says("Device %d of %s is %s.", index, r.Device, health), err
}

func (m *machine) stopPlugin(ctx context.Context, r event.Request) (event.Outcome, error) {
	stopping := func() { m.record(ctx, event.StopPlugin, "the plugin of %s is stopped", r.Device) }
	return event.Says("The plugin of %s is stopped.", r.Device), m.plugins.Stop(r.Device, stopping)
}

// startPlugin returns once the plugin listens, unless that waits for a kubelet.
func (m *machine) startPlugin(ctx context.Context, r event.Request) (event.Outcome, error) {
	ctx = context.WithoutCancel(ctx) // the start may be a second away, and belongs in the trace all the same
	starting := func() { m.record(ctx, event.StartPlugin, "the plugin of %s is started", r.Device) }
	state, err := m.plugins.Start(r.Device, starting)
	if state == plugins.Waiting {
		return event.Says("The plugin of %s will start with the next kubelet.", r.Device), err
	}
	return event.Says("The plugin of %s is running.", r.Device), err
}

func (m *machine) restartPlugin(ctx context.Context, r event.Request) (event.Outcome, error) {
	if !m.plugins.Has(r.Device) {
		return m.endDriver(ctx, r, unix.SIGTERM)
	}
	if _, err := m.stopPlugin(ctx, r); err != nil {
		return event.Outcome{}, err
	}
	return m.startPlugin(ctx, r)
}
