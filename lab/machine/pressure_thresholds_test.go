package machine

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"crib/sandbox/api"
)

func TestThresholds(t *testing.T) {
	const defaults = "memory.available<100Mi nodefs.available<10% imagefs.available<15%"
	for _, c := range []struct{ config, dropIn, flags, want string }{
		{config: "maxPods: 3", want: defaults + " 5m"},
		{config: "evictionHard: {}\nevictionPressureTransitionPeriod: 0s", want: "5m"},
		{config: "evictionHard: {pid.available: '9', memory.available: 0%, nodefs.available: 100%}", want: "pid.available<9 5m"},
		{config: "evictionHard: {pid.available: 1k}\nmergeDefaultEvictionSettings: true", want: defaults + " pid.available<1k 5m"},
		{config: "evictionHard: {}\nevictionSoft: {memory.available: 1Gi}\nevictionPressureTransitionPeriod: 1s", want: "memory.available<1Gi (soft) 1s"},
		{config: "evictionHard: {memory.available: 1Gi, pid.available: 1k}", dropIn: "evictionHard: {memory.available: null, nodefs.available: 1%}", want: "nodefs.available<1% pid.available<1k 5m"},
		{flags: "--v 2 --eviction-hard pid.available<5,nodefs.available<1% --eviction-pressure-transition-period=0s", want: "nodefs.available<1% pid.available<5 0s"},
		{flags: "--eviction-hard= --eviction-soft=pid.available<5", want: "pid.available<5 (soft) 5m"},
	} {
		dir := t.TempDir()
		for name, text := range map[string]string{"kubelet.yaml": c.config, "mine.conf": c.dropIn} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		wrapped := []string{"/bin/sh", "-c", `exec dlv exec "$@"`, "--wrap", "kubelet", "--config=kubelet.yaml", "--config-dir", dir}
		e, err := invocation(api.NewCommand("/bin/sh", dir, append(wrapped, strings.Fields(c.flags)...), nil)).eviction()
		if err != nil {
			t.Fatal(err)
		}
		signals := slices.Concat(Memory.signals(false), Disk.signals(false), PID.signals(false))
		got := strings.Join(append(e.Thresholds(signals), e.Transition), " ")
		if got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestSignalsOfDisks(t *testing.T) {
	got := fmt.Sprint(Images.signals(false), Disk.signals(true), Images.signals(true))
	if want := "[nodefs.available imagefs.available] [nodefs.available] [imagefs.available]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
