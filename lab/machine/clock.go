package machine

import (
	"context"
	"os"
	"time"

	"crib/internal/cause"
	"crib/lab/clock"
	"crib/lab/event"
)

func (m *machine) stepClock(ctx context.Context, r event.Request) (event.Outcome, error) {
	stepped, err := m.kubelet.stepClock(time.Duration(r.By))
	if err != nil {
		return event.Outcome{}, err
	}
	m.record(ctx, event.Clock, "the node's clock steps by %v, to an offset of %v", r.By, stepped.Offset())
	return event.Says("The node's clock is %s.", clock.Describe(stepped.Offset()+clock.Of(m.layout).Skip())), nil
}

// stepClock steps the clock of the kubelet that runs, if one does. The next one reads the steps at its start.
func (k *kubelet) stepClock(by time.Duration) (clock.Steps, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return clock.StepBy(by, func(offset time.Duration) error {
		p := k.process
		if p == nil || p.exited() {
			return nil
		}
		// The kubelet may have taken the place of its wrapper by now, but its next start would fail.
		if p.isWrapped {
			return cause.Unsupported.Errorf("the kubelet cannot take the node's clock under a script or --wrap")
		}
		return k.clock.Adopt(p.pid, offset)
	})
}

// isShell reports whether a path is that of a script, or of the shell that runs a --wrap command.
func isShell(path string) bool {
	var start [2]byte
	if file, err := os.Open(path); err == nil {
		defer file.Close()
		_, _ = file.Read(start[:]) // the start of the process reports any error
	}
	return path == "/bin/sh" || string(start[:]) == "#!"
}
