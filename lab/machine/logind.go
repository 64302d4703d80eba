package machine

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/godbus/dbus/v5"

	"crib/internal/cause"
	"crib/internal/guard"
	"crib/lab/trace"
	"crib/sandbox/launch"
)

// The kubelet and systemd-logind agree on a graceful shutdown like this (see systemd's "Inhibitor Locks"):
//
//	kubelet                                   logind
//	  Get InhibitDelayMaxUSec            -->  how long it will wait for a lock
//	  Inhibit                            -->  returns a descriptor: the lock
//	  AddMatch                           -->  (the bus will now pass on its signals)
//	                                     <--  PrepareForShutdown
//	  ends its pods, closes the lock     -->  the machine goes down
//
// The role plays both logind and the system bus, on a socket of its own.
const (
	logindPath    = "/org/freedesktop/login1"
	logindManager = "org.freedesktop.login1.Manager"

	defaultInhibitDelay = 5 * time.Second // logind's own
	// inhibitorTimeout is how long a kubelet that is still starting has to take its lock.
	inhibitorTimeout = 30 * time.Second
	inhibitorPoll    = 100 * time.Millisecond
)

// logind knows of the latest client that has taken a lock and listens for the signal.
type logind struct{ inhibitor atomic.Pointer[inhibitor] }

type inhibitor struct {
	conn     *busConn
	released chan struct{} // closed once the lock is, or its holder has exited
}

func (m *machine) busSocket() string { return filepath.Join(m.layout.Run, "bus.sock") }

// busEnv points a kubelet at the role's bus. Without it, the kubelet would try the user's real one.
func (m *machine) busEnv() string {
	return "DBUS_SYSTEM_BUS_ADDRESS=unix:path=" + dbus.EscapeBusAddressValue(m.busSocket())
}

func (m *machine) startLogind() error {
	listener, err := launch.Listen(m.busSocket())
	if err != nil {
		return err
	}
	guard.Go(func() {
		err := serveBus(listener, m.serveLogind)
		slog.Error("logind cannot accept a connection", "error", err)
	})
	return nil
}

// serveLogind answers one client until it hangs up.
func (m *machine) serveLogind(conn *busConn) error {
	var released chan struct{}
	for {
		call, err := conn.receive()
		if err != nil {
			return err
		}
		switch method := methodOf(call); {
		case method == "org.freedesktop.DBus.Hello":
			err = conn.reply(call, ":1.1")
		case method == "org.freedesktop.DBus.Properties.Get" && len(call.Body) == 2 && call.Body[1] == "InhibitDelayMaxUSec":
			err = conn.reply(call, dbus.MakeVariant(uint64(m.inhibitDelay().Microseconds())))
		case method == logindManager+".Inhibit":
			released, err = inhibit(conn, call)
		case method == "org.freedesktop.DBus.AddMatch":
			err = conn.reply(call)
			if released != nil {
				// The client drops any signal that comes before it has handled that reply.
				time.Sleep(inhibitorPoll)
				m.logind.inhibitor.Store(&inhibitor{conn, released})
			}
		default:
			err = conn.refuse(call, "crib's logind does not serve "+method)
		}
		if err != nil {
			return err
		}
	}
}

// inhibit replies with a lock. That is a pipe's writing end, so reading the other tells when its last copy is closed.
func inhibit(conn *busConn, call *dbus.Message) (released chan struct{}, err error) {
	ours, lock, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	released = make(chan struct{})
	guard.Go(func() {
		defer close(released)
		defer ours.Close()
		_, _ = ours.Read(make([]byte, 1))
	})
	return released, conn.reply(call, dbus.UnixFD(lock.Fd()))
}

// inhibitDelay is as long as the kubelet needs. If it were shorter, the kubelet would
// write a longer one to /etc/systemd, and have logind read that.
func (m *machine) inhibitDelay() time.Duration {
	period, _ := m.shutdownGracePeriod() // a kubelet that cannot read its settings does not get this far
	return max(period, defaultInhibitDelay)
}

// prepareForShutdown tells the kubelet that the machine is going down, and returns when that has released its
// lock, or when logind's delay is over. If the kubelet holds no lock, it fails and has changed nothing.
func (m *machine) prepareForShutdown(ctx context.Context) error {
	holder, err := m.awaitInhibitor(ctx)
	if err != nil {
		return err
	}
	delay := m.inhibitDelay()
	if err := holder.conn.signal(logindPath, logindManager, "PrepareForShutdown", true); err != nil {
		return fmt.Errorf("tell the kubelet of the shutdown: %w", err)
	}
	m.record(ctx, trace.PrepareForShutdown, "logind announces a shutdown, and waits up to %v for the kubelet", delay)
	select {
	case <-holder.released:
		m.record(ctx, "inhibitor-released", "the kubelet has released its inhibitor lock")
	case <-time.After(delay):
		m.record(ctx, "inhibitor-expired", "the kubelet still holds its inhibitor lock after %v", delay)
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

// awaitInhibitor returns the kubelet that holds a lock. It waits for one that has yet to take it.
func (m *machine) awaitInhibitor(ctx context.Context) (*inhibitor, error) {
	timeout := time.After(inhibitorTimeout)
	for {
		if holder := m.logind.inhibitor.Load(); holder != nil && holder.holdsLock() {
			return holder, nil
		}
		period, err := m.shutdownGracePeriod()
		if err != nil {
			return nil, err
		}
		if period == 0 {
			return nil, cause.WrongState.Errorf("the kubelet holds no inhibitor lock, because shutdownGracePeriod " +
				`is not set; start it with a --config-patch that has "shutdownGracePeriod: 30s"`)
		}
		select {
		case <-time.After(inhibitorPoll):
		case <-timeout:
			return nil, cause.Timeout.Errorf("the kubelet has taken no inhibitor lock in %v, although "+
				"shutdownGracePeriod is set; see its log, and its feature gate GracefulNodeShutdown", inhibitorTimeout)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (i *inhibitor) holdsLock() bool {
	select {
	case <-i.released:
		return false
	default:
		return true
	}
}
