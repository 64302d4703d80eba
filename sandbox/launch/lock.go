package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"crib/internal/rpc"
	"crib/sandbox/api"
	"crib/sandbox/layout"
)

// takeLock gets the lock that a node holds for as long as it runs. If a node has it, that node
// is running (ErrRunning), or is starting or stopping, and takeLock waits to see which.
func takeLock(ctx context.Context, l layout.Layout) (_ *os.File, err error) {
	lock, err := os.OpenFile(l.Lock(), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			lock.Close()
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, waitTimeout)
	defer cancel()
	node := rpc.NewClient(l.NodeSocket())
	for {
		err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if err == nil {
			// Note where the sockets are, for a later command that has another XDG_RUNTIME_DIR.
			return lock, os.WriteFile(l.Lock(), []byte(l.RuntimeDir()), 0o600)
		}
		if !errors.Is(err, unix.EWOULDBLOCK) {
			return nil, fmt.Errorf("lock %s: %w", l.Lock(), err)
		}
		if _, err := api.AwaitServer.Do(ctx, node, rpc.None{}); err == nil {
			return nil, ErrRunning
		}
		if dir, _ := os.ReadFile(l.Lock()); len(dir) > 0 && string(dir) != l.RuntimeDir() {
			return nil, fmt.Errorf("sandbox %q is running with its sockets under %s; set XDG_RUNTIME_DIR to that", l.Name, dir)
		}
		if ctx.Err() != nil {
			return nil, fmt.Errorf("a %s holds %s but it or its server does not answer; "+
				`see "crib logs", then run "crib down" or kill it`, NodeName, l.Lock())
		}
		time.Sleep(10 * time.Millisecond)
	}
}
