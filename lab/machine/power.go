package machine

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"crib/internal/rpc"
	"crib/lab/clock"
	"crib/lab/event"
	"crib/lab/nodeview"
	"crib/lab/trace"
	"crib/sandbox/api"
)

// power lets one reboot work at a time. A later one ends the waits of an earlier one, and carries on from
// where that was. So the power can be cut during a graceful shutdown, and a node that is down can be brought back.
type power struct {
	reboots atomic.Int32 // working, or waiting to

	mu           sync.Mutex
	cancelLatest context.CancelFunc

	turn           sync.Mutex // held by the reboot that works; it guards releaseKubelet
	releaseKubelet func()     // set from the kubelet's end until the boot
}

// takeTurn returns a context that ends when the next reboot is asked for.
func (p *power) takeTurn(ctx context.Context) (_ context.Context, end func()) {
	p.reboots.Add(1)
	ctx, cancel := context.WithCancel(ctx)
	p.mu.Lock()
	if p.cancelLatest != nil {
		p.cancelLatest()
	}
	p.cancelLatest = cancel
	p.mu.Unlock()
	p.turn.Lock()
	return ctx, func() {
		cancel()
		p.turn.Unlock()
		p.reboots.Add(-1)
	}
}

func (p *power) rebooting() bool { return p.reboots.Load() > 0 }

// shutDown does what comes before the power goes, in a reboot that is not a power cut.
func (m *machine) shutDown(ctx context.Context, r event.Event) error {
	m.recordShutdown(ctx, r)
	var prepareErr error
	if r.Do == event.GracefulReboot && m.power.releaseKubelet == nil {
		prepareErr = m.prepareForShutdown(ctx)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	m.holdKubelet() // or it would start the containers again
	defer clock.Of(m.layout).Hold(clock.AwaitsContainer).Close()
	_, err := api.TerminateContainers.Do(ctx, m.node, cmp.Or(time.Duration(r.Grace), DefaultGrace))
	return errors.Join(prepareErr, err)
}

func (m *machine) holdKubelet() {
	if m.power.releaseKubelet == nil {
		m.power.releaseKubelet = m.kubelet.killAndHold()
	}
}

// powerOff may find the node off already, if it carries on from an earlier reboot.
func (m *machine) powerOff(ctx context.Context, r event.Event) error {
	// If the kubelet were killed first, the runtime would see its calls canceled, and undo them.
	release := m.kubelet.freezeAndHold()
	defer release()
	_, offErr := api.PowerOff.Do(ctx, m.node, rpc.None{})
	if r.Do == event.PowerCut {
		m.recordShutdown(ctx, r) // only now, so that no call of this kubelet follows it in the trace
	}
	m.holdKubelet()
	m.plugins.PowerOff()
	// Only now can nothing make another mount, or write to /run.
	_, resetErr := api.ResetMounts.Do(ctx, m.node, rpc.None{})
	return errors.Join(offErr, resetErr)
}

// powerOn lets the kubelet start last, so that it finds its boot id and its runtime.
func (m *machine) powerOn(ctx context.Context) error {
	m.record(ctx, trace.Boot, "the node boots")
	bootIDErr := nodeview.Boot(clock.Of(m.layout))
	_, onErr := api.PowerOn.Do(ctx, m.node, rpc.None{})
	m.power.releaseKubelet()
	m.power.releaseKubelet = nil
	return errors.Join(bootIDErr, onErr)
}
