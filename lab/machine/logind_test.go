package machine

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/godbus/dbus/v5"

	"crib/internal/rpc"
	"crib/sandbox/api"
	"crib/sandbox/layout"
)

// logindFor returns a machine whose kubelet was started in a folder with those files.
func logindFor(t *testing.T, files map[string]string) *machine {
	dir := filepath.Join(t.TempDir(), "a, b") // which a bus address must escape
	if err := os.MkdirAll(dir+"/drop-ins", 0o700); err != nil {
		t.Fatal(err)
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	m := &machine{layout: layout.Layout{Run: dir}, node: rpc.NewClient(dir + "/absent.sock")}
	args := []string{"kubelet", "--config=overridden", "--config", "config", "--config-dir=drop-ins"}
	kubelet := invocation(api.NewCommand("kubelet", dir, args, nil))
	m.invocation.Store(&kubelet)
	if err := m.startLogind(); err != nil {
		t.Fatal(err)
	}
	return m
}

func TestInhibitDelay(t *testing.T) {
	const byPriority = "shutdownGracePeriodByPodPriority: [{shutdownGracePeriodSeconds: 10}, {shutdownGracePeriodSeconds: 7}]"
	for want, files := range map[time.Duration]map[string]string{
		5 * time.Second:  {"config": "shutdownGracePeriod: 1s"},
		17 * time.Second: {"config": byPriority},
		time.Hour:        {"config": "shutdownGracePeriod: 9s", "drop-ins/a.conf": "shutdownGracePeriod: 1h"},
	} {
		if got := logindFor(t, files).inhibitDelay(); got != want {
			t.Errorf("%v gives a delay of %v, want %v", files, got, want)
		}
	}
}

func TestShutdownNeedsAGracePeriod(t *testing.T) {
	err := logindFor(t, map[string]string{"config": "maxPods: 1"}).prepareForShutdown(t.Context())
	if err == nil || !strings.Contains(err.Error(), "shutdownGracePeriod is not set") {
		t.Errorf("got %v, want the setting's name", err)
	}
}

func TestShutdownWaitsForTheLock(t *testing.T) {
	m := logindFor(t, map[string]string{"config": "shutdownGracePeriod: 1h"})
	done := make(chan error, 1)
	go func() { done <- m.prepareForShutdown(t.Context()) }() // before the kubelet has connected

	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	_, address, _ := strings.Cut(m.busEnv(), "=")
	bus, err := dbus.Connect(address)
	check(err)
	defer bus.Close()
	signals := make(chan *dbus.Signal, 1)
	bus.Signal(signals)
	logind := bus.Object("org.freedesktop.login1", logindPath)
	if err := logind.Call(logindManager+".PowerOff", 0, false).Err; err == nil {
		t.Error("a method that is not served succeeded")
	}
	delay, err := logind.GetProperty(logindManager + ".InhibitDelayMaxUSec")
	check(err)
	if delay.Value() != uint64(time.Hour.Microseconds()) {
		t.Errorf("the delay is %v, want an hour", delay)
	}
	var lock dbus.UnixFD
	check(logind.Call(logindManager+".Inhibit", 0, "shutdown", "test", "test", "delay").Store(&lock))
	check(bus.AddMatchSignal(dbus.WithMatchMember("PrepareForShutdown")))

	if signal := <-signals; signal.Name != logindManager+".PrepareForShutdown" || signal.Body[0] != true {
		t.Errorf("got the signal %v", signal)
	}
	select {
	case err := <-done:
		t.Fatalf("the shutdown went on under the lock, with error %v", err)
	case <-time.After(50 * time.Millisecond):
	}
	check(syscall.Close(int(lock)))
	check(<-done)
}
