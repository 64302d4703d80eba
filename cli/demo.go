package cli

import (
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"crib/cli/demo"
)

func (a *app) demo() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Run a pod, exec, attach and port-forward, and explain each step",
		Long: "Run a pod in a throwaway sandbox, then exec, attach and port-forward, and explain each step.\n" +
			"It needs no network and no other program, and leaves nothing behind.",
		Example: "  crib demo",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			a.parsed = true
			ctx, stop := signal.NotifyContext(cmd.Context(),
				syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
			defer stop()
			return demo.Run(ctx, cmd.OutOrStdout())
		},
	}
	cmd.AddCommand(&cobra.Command{
		Use:    demo.WorkloadCommand,
		Hidden: true,
		RunE:   func(*cobra.Command, []string) error { return demo.Workload() },
	})
	return cmd
}
