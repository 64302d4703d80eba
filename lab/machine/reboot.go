package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"crib/internal/cause"
	"crib/internal/rpc"
	"crib/lab/trace"
)

// Reboot takes the node down and up again, and returns once the kubelet answers, or the runtime if there
// is no kubelet. It goes on if the caller hangs up, as one does that the reboot kills.
const Reboot rpc.Call[RebootRequest, Rebooted] = "Reboot"

// Shutdown is how a node goes down. It is also the action of the event in the trace.
type Shutdown string

const (
	// Plain ends the kubelet, and sends the containers SIGTERM.
	Plain Shutdown = trace.Reboot
	// PowerCut ends the kubelet, the runtime and the containers in one instant.
	PowerCut Shutdown = trace.PowerCut
	// Graceful lets the kubelet stop its pods first, and then goes on as Plain.
	Graceful Shutdown = trace.GracefulReboot
)

// The values of a RebootRequest's fields that are left zero.
const (
	DefaultGrace       = 2 * time.Second
	DefaultBootTimeout = 2 * time.Minute
)

// RebootRequest may be left zero, for a Plain reboot.
type RebootRequest struct {
	Shutdown Shutdown
	Grace    time.Duration // from the containers' SIGTERM to their SIGKILL
	DownFor  time.Duration
	Timeout  time.Duration // for the kubelet to answer, once the node is up
}

// Rebooted says what has come back.
type Rebooted struct{ Kubelet bool }

var shutdownTexts = map[Shutdown]string{
	Plain:    "the node shuts down for a reboot",
	PowerCut: "the power is cut",
	Graceful: "the node shuts down gracefully for a reboot",
}

// Validate refuses a request that makes no sense.
func (r RebootRequest) Validate() error {
	switch {
	case r.Shutdown != "" && shutdownTexts[r.Shutdown] == "":
		return cause.Invalid.Errorf("%q is not a way to shut down", r.Shutdown)
	case r.DownFor < 0:
		return cause.Invalid.Errorf("--down-for cannot be negative")
	case r.Grace < 0:
		return cause.Invalid.Errorf("--grace cannot be negative")
	case r.Timeout < 0:
		return cause.Invalid.Errorf("--timeout cannot be negative")
	}
	return nil
}

func (m *machine) reboot(caller context.Context, r RebootRequest) (Rebooted, error) {
	if err := r.Validate(); err != nil {
		return Rebooted{}, err
	}
	r.Shutdown = cmp.Or(r.Shutdown, Plain)
	if r.Shutdown == Graceful {
		if err := m.checkGraceful(caller); err != nil {
			return Rebooted{}, fmt.Errorf("shut down gracefully: %w", err)
		}
	}
	ctx, endTurn := m.power.takeTurn(context.WithoutCancel(caller))
	err := m.cycle(ctx, r)
	endTurn()
	if err != nil {
		slog.Error("a reboot has failed", "error", err) // the caller may be gone
		return Rebooted{}, fmt.Errorf("reboot the node: %w", err)
	}
	return m.awaitBoot(caller, cmp.Or(r.Timeout, DefaultBootTimeout))
}

func (m *machine) recordShutdown(ctx context.Context, r RebootRequest) {
	text := shutdownTexts[r.Shutdown]
	if r.DownFor > 0 {
		text += fmt.Sprintf("; it stays down for %v", r.DownFor)
	}
	m.record(ctx, string(r.Shutdown), "%s", text)
}

// checkGraceful refuses a graceful shutdown in which no kubelet would take part, before anything has changed.
func (m *machine) checkGraceful(ctx context.Context) error {
	if m.power.rebooting() {
		return cause.WrongState.Errorf("the node is rebooting already")
	}
	_, err := m.awaitInhibitor(ctx)
	return err
}

// cycle takes the node down and up. If ctx ends, it leaves the rest to the later reboot that has ended it.
func (m *machine) cycle(ctx context.Context, r RebootRequest) error {
	var shutdownErr error
	if r.Shutdown != PowerCut {
		shutdownErr = m.shutDown(ctx, r)
		if ctx.Err() != nil {
			return nil //nolint:nilerr // the later reboot reports the outcome
		}
	}
	// Whatever has failed, the node must come back.
	offErr := m.powerOff(context.WithoutCancel(ctx), r)
	select {
	case <-ctx.Done():
		return errors.Join(shutdownErr, offErr)
	case <-time.After(r.DownFor):
	}
	onErr := m.powerOn(context.WithoutCancel(ctx))
	return errors.Join(shutdownErr, offErr, onErr)
}

// awaitBoot returns once the kubelet answers, or there is none.
func (m *machine) awaitBoot(ctx context.Context, timeout time.Duration) (Rebooted, error) {
	deadline := time.Now().Add(timeout)
	for ctx.Err() == nil {
		kubelet := m.kubelet.state()
		switch {
		case m.power.rebooting():
			deadline = time.Now().Add(timeout) // a later reboot has begun, which may keep the node down for long
		case kubelet.Failure != "":
			return Rebooted{}, fmt.Errorf("the node is up, but its kubelet has ended (%s)", kubelet.Failure)
		case !kubelet.Wanted:
			return Rebooted{}, nil
		case KubeletAnswers(ctx, KubeletRoot):
			return Rebooted{Kubelet: true}, nil
		case time.Now().After(deadline):
			return Rebooted{}, cause.Timeout.Errorf("the node is up, but its kubelet has not answered in %v", timeout)
		}
		time.Sleep(5 * time.Millisecond)
	}
	return Rebooted{}, ctx.Err()
}
