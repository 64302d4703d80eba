package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"crib/internal/rpc"
	"crib/lab/clock"
	"crib/lab/event"
	"crib/lab/fastforward"
	"crib/lab/roles"
)

func (a *app) nodeFastForward() *cobra.Command {
	return &cobra.Command{
		Use:   "fast-forward DURATION",
		Short: "Let time pass for the whole cluster, as fast as it can",
		Long: "Let DURATION pass for the cluster, its kubelet and the runtime. Time jumps whenever all are idle, and\n" +
			"every timer fires in order. Kubernetes must have been started with --time fast. Ctrl-C stops where it is.",
		Example: "  crib kube up --time fast\n  crib node fast-forward 10m",
		Args:    cobra.ExactArgs(1),
		RunE: a.action(func(cmd *cobra.Command, args []string) error {
			return a.happenWith(cmd, requestFor(event.FastForward), args[0])
		}),
	}
}

// showFastForward says on stderr how far a fast-forward has come, until stop is called.
// A terminal has one line that changes each second, and a file gets a new one every ten.
func (a *app) showFastForward(cmd *cobra.Command, by time.Duration) (stop func()) {
	interval, format, erase := 10*time.Second, "%s\n", ""
	if canRedraw() {
		interval, format, erase = time.Second, "\r\x1b[K%s", "\r\x1b[K"
	}
	ctx, cancel := context.WithCancel(cmd.Context())
	stopped, began := make(chan struct{}), clock.Of(a.layout).Now()
	go func() {
		defer close(stopped)
		role := rpc.NewClient(roles.Clock.Socket(a.layout))
		for {
			select {
			case <-ctx.Done():
				fmt.Fprint(cmd.ErrOrStderr(), erase)
				return
			case <-time.After(interval):
			}
			text := fmt.Sprintf("%v of %v", min(clock.Of(a.layout).Now().Sub(began), by).Round(time.Second), by)
			if obstacle, _ := fastforward.Obstacle.Do(ctx, role, rpc.None{}); obstacle != "" { // the event reports a failure
				text += ", at real speed while " + obstacle
			}
			fmt.Fprintf(cmd.ErrOrStderr(), format, printable(text))
		}
	}()
	return func() { cancel(); <-stopped }
}
