package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"crib/internal/rpc"
)

const (
	// The pause between pings doubles while all is well, since a command such as "crib kubelet" runs for hours.
	minPingInterval = time.Second
	maxPingInterval = 8 * time.Second
	pingTimeout     = 5 * time.Second
	// One missed ping proves nothing: it may be this process that was stopped, as by Ctrl-Z.
	maxMissedPings = 2
)

// watchdog ends this process, with a message, if the one behind socket stops answering before ctx ends.
//
// A timeout on each call would not do, since many calls may rightly take hours. Nor would cancelling
// the command, whose clean-up would wait for the same process.
func (a *app) watchdog(ctx context.Context, process, socket string) {
	client := rpc.NewClient(socket)
	for missed, interval := 0, minPingInterval; missed < maxMissedPings; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		}
		pingCtx, cancel := context.WithTimeout(ctx, pingTimeout)
		err := client.Ping(pingCtx)
		cancel()
		if errors.Is(err, context.DeadlineExceeded) {
			missed, interval = missed+1, minPingInterval
		} else {
			// The command itself finds out if the process has gone.
			missed, interval = 0, min(2*interval, maxPingInterval)
		}
	}
	restoreTerminal()
	fmt.Fprintf(os.Stderr, "crib: %s of sandbox %q has not answered for %v; see \"%s\", or end it with \"%s\"\n",
		process, a.name, maxMissedPings*pingTimeout, a.commandLine("logs"), a.commandLine("down"))
	os.Exit(exitFailure)
}
