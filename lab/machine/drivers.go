package machine

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"crib/internal/cause"
	"crib/internal/rpc"
	"crib/internal/usertext"
	"crib/lab/clock"
	"crib/lab/drivers"
	"crib/lab/event"
)

// ListDrivers returns the user's own drivers. It fails if there may be one whose calls pass the tap by.
const ListDrivers rpc.Call[rpc.None, []drivers.Status] = "ListDrivers"

// driverGrace is how long a driver may take over SIGTERM. It is a pod's default grace period.
const driverGrace = 30 * time.Second

func (m *machine) listDrivers(ctx context.Context, _ rpc.None) ([]drivers.Status, error) {
	if why := CheckUsage(); why != nil && hasUsersDriver(ctx) {
		return nil, cause.Denied.Errorf("crib cannot see the calls to your driver: %w", why)
	}
	return m.usersDrivers(), nil
}

// usersDrivers leaves out crib's device plugins, which register in the same way.
func (m *machine) usersDrivers() []drivers.Status {
	return slices.DeleteFunc(m.drivers.Status(), func(d drivers.Status) bool { return m.plugins.Has(d.Name) })
}

// hasUsersDriver reports whether a process other than this one listens where a kubelet looks for DRA and CSI drivers.
func hasUsersDriver(ctx context.Context) bool {
	sockets, _ := filepath.Glob(KubeletRoot + "/plugins_registry/*") // the pattern is valid
	return slices.ContainsFunc(sockets, func(socket string) bool {
		pid, err := rpc.ListenerPID(ctx, socket)
		return err == nil && pid != os.Getpid()
	})
}

func (m *machine) killPlugin(ctx context.Context, r event.Request) (event.Outcome, error) {
	if m.plugins.Has(r.Device) {
		return event.Outcome{}, cause.Invalid.Errorf("the plugin of %s is crib's own, and has no process to kill; use %s",
			r.Device, event.RestartPlugin)
	}
	return m.endDriver(ctx, r, unix.SIGKILL)
}

// endDriver leaves the next start to whatever has started the driver.
func (m *machine) endDriver(ctx context.Context, r event.Request, signal unix.Signal) (event.Outcome, error) {
	all, err := m.listDrivers(ctx, rpc.None{})
	if err != nil {
		return event.Outcome{}, err
	}
	driver, err := m.findDriver(all, r.Device)
	if err != nil {
		return event.Outcome{}, err
	}
	defer clock.Of(m.layout).Hold(clock.AwaitsContainer).Close()
	tooLong := fmt.Errorf("it is still running %v after %s", driverGrace, unix.SignalName(signal))
	ctx, cancel := context.WithTimeoutCause(ctx, driverGrace, tooLong)
	defer cancel()
	ending := func() { m.record(ctx, r.Do, "the driver %s gets %s", r.Device, unix.SignalName(signal)) }
	return event.Says("The driver %s has ended. If it is in a pod, the kubelet starts it again.", r.Device),
		m.drivers.End(ctx, driver, signal, ending)
}

// findDriver suggests the nearest name, which may be that of one of crib's own plugins.
func (m *machine) findDriver(all []drivers.Status, name string) (drivers.Status, error) {
	var names []string
	for _, driver := range all {
		if driver.Name == name {
			return driver, nil
		}
		names = append(names, driver.Name)
	}
	for _, plugin := range m.plugins.Status() {
		names = append(names, plugin.Name)
	}
	if len(names) == 0 {
		return drivers.Status{}, cause.NotFound.Errorf("there is no device or driver %.100q: the node has no --device and "+
			"no --dra-device, and no driver of yours has registered", name)
	}
	return drivers.Status{}, cause.NotFound.Wrap(usertext.CheckName("device or driver", name, names))
}
