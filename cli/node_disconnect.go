package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"crib/internal/rpc"
	"crib/lab/machine"
)

func (a *app) nodeDisconnect() *cobra.Command {
	return &cobra.Command{
		Use:   "disconnect DURATION",
		Short: "Cut the kubelet off from the API server for a while",
		Long: "Drop every packet between the kubelet and its API server for DURATION, and return at once.\n" +
			"kubectl still works. \"crib node reconnect\" ends it early.",
		Example: "  crib node disconnect 90s\n  kubectl get nodes --watch",
		Args:    cobra.ExactArgs(1),
		RunE: a.action(func(cmd *cobra.Command, args []string) error {
			duration, err := time.ParseDuration(args[0])
			if err != nil || duration <= 0 {
				return usageError(fmt.Errorf("%q is not a length of time, such as 90s or 10m", args[0]))
			}
			client, err := machine.Connect(cmd.Context(), a.layout)
			if err != nil {
				return err
			}
			if _, err := machine.Disconnect.Do(cmd.Context(), client, duration); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "The kubelet cannot reach the API server for %v; %q ends that early.\n",
				duration, a.commandLine("node reconnect"))
			return nil
		}),
	}
}

func (a *app) nodeReconnect() *cobra.Command {
	return &cobra.Command{
		Use:     "reconnect",
		Short:   "End a disconnection early",
		Example: "  crib node reconnect",
		Args:    cobra.NoArgs,
		RunE: a.action(func(cmd *cobra.Command, _ []string) error {
			ended, err := a.reconnect(cmd.Context())
			if err != nil {
				return err
			}
			fmt.Fprintln(cmd.OutOrStdout(),
				ifElse(ended, "The kubelet's packets pass again.", "The kubelet was not disconnected."))
			return nil
		}),
	}
}

func (a *app) reconnect(ctx context.Context) (ended bool, err error) {
	client, err := machine.Connect(ctx, a.layout)
	if err != nil {
		return false, err
	}
	return machine.Reconnect.Do(ctx, client, rpc.None{})
}
