package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"crib/lab/event"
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
			request := requestFor(event.Disconnect)
			if request.DownFor.SetPositive(args[0]) != nil {
				return usageError(fmt.Errorf("%q is not a length of time, such as 90s or 10m", args[0]))
			}
			return a.happen(cmd, request)
		}),
	}
}

func (a *app) nodePartition() *cobra.Command {
	return &cobra.Command{
		Use:   "partition [DURATION]",
		Short: "Cut a node and its pods off from the other nodes",
		Long: "Drop every packet between a node and the others, for DURATION or until \"crib node reconnect\".\n" +
			"The control plane and the cluster's DNS are on the first node.",
		Example: "  crib node partition --node crib-2 90s",
		Args:    cobra.MaximumNArgs(1),
		RunE: a.action(func(cmd *cobra.Command, args []string) error {
			return a.happenWith(cmd, requestFor(event.Partition), args...)
		}),
	}
}

func (a *app) nodeReconnect() *cobra.Command {
	return &cobra.Command{
		Use:     "reconnect",
		Short:   "End a disconnection or a partition",
		Example: "  crib node reconnect",
		Args:    cobra.NoArgs,
		RunE: a.action(func(cmd *cobra.Command, _ []string) error {
			return a.happen(cmd, requestFor(event.Reconnect))
		}),
	}
}
