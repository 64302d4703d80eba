package machine

import (
	"context"
	"fmt"

	"crib/internal/cause"
	"crib/lab/event"
	"crib/lab/trace"
)

// events has a handler for each of the machine's rows in event.Table.
func (m *machine) events() event.Handlers {
	return event.Handlers{
		event.KillKubelet:     m.killKubelet,
		event.Reboot:          m.reboot,
		event.PowerCut:        m.reboot,
		event.GracefulReboot:  m.reboot,
		event.Disconnect:      m.disconnect,
		event.Partition:       m.partition,
		event.Reconnect:       m.reconnect,
		event.Clock:           m.stepClock,
		event.PressureMemory:  m.addPressure,
		event.PressureDisk:    m.addPressure,
		event.PressureImages:  m.addPressure,
		event.PressurePID:     m.addPressure,
		event.PressureNone:    m.endPressure,
		event.DeviceUnhealthy: m.ofOwnPlugin(m.setDeviceHealth),
		event.DeviceHealthy:   m.ofOwnPlugin(m.setDeviceHealth),
		event.StopPlugin:      m.ofOwnPlugin(m.stopPlugin),
		event.StartPlugin:     m.ofOwnPlugin(m.startPlugin),
		event.RestartPlugin:   m.restartPlugin,
		event.KillPlugin:      m.killPlugin,
	}
}

func (m *machine) killKubelet(ctx context.Context, _ event.Request) (event.Outcome, error) {
	if !m.kubelet.state().Wanted {
		return event.Outcome{}, cause.WrongState.Errorf(`no kubelet of "crib kubelet" or "crib kube up" is running`)
	}
	m.record(ctx, event.KillKubelet, "the kubelet is killed")
	release := m.kubelet.killAndHold()
	release()
	return event.Says("The kubelet is killed, and starts again."), nil
}

// record adds a line to the trace. Programs read the action, so it must not change between releases.
func (m *machine) record(ctx context.Context, action event.Name, format string, args ...any) {
	trace.Publish(ctx, m.node, trace.OfNode(ctx, string(action), fmt.Sprintf(format, args...)))
}
