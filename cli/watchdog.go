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
	pingInterval = time.Second
	pingTimeout  = 5 * time.Second
	// One missed ping proves nothing: it may be this process that was stopped, as by Ctrl-Z.
	maxMissedPings = 2
)

// watchdog ends this process, with a message, if the one behind socket stops answering before ctx ends.
//
// A timeout on each call would not do, since many calls may rightly take hours. Nor would cancelling
// the command, whose clean-up would wait for the same process.
func (a *app) watchdog(ctx context.Context, process, socket string) {
	client := rpc.NewClient(socket)
	for missed := 0; missed < maxMissedPings; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pingInterval):
		}
		pingCtx, cancel := context.WithTimeout(ctx, pingTimeout)
		err := client.Ping(pingCtx)
		cancel()
		if errors.Is(err, context.DeadlineExceeded) {
			missed++
		} else {
			missed = 0 // the command itself finds out if the process has gone
		}
	}
	restoreTerminal()
	fmt.Fprintf(os.Stderr, "crib: %s of sandbox %q has not answered for %v; see \"%s\", or end it with \"%s\"\n",
		process, a.name, maxMissedPings*pingTimeout, a.commandLine("logs"), a.commandLine("down"))
	os.Exit(exitFailure)
}
