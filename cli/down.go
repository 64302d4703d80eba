package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"crib/internal/rpc"
	"crib/sandbox/launch"
)

func (a *app) down() *cobra.Command {
	return &cobra.Command{
		Use:     "down",
		Short:   "Stop the sandbox and everything in it",
		Long:    "Stop the sandbox and everything in it. Images stay, and so do the records of pods and containers.",
		Example: "  crib down",
		Args:    cobra.NoArgs,
		RunE: a.action(func(cmd *cobra.Command, _ []string) error {
			state := "down"
			err := launch.Stop(cmd.Context(), a.layout)
			if errors.Is(err, rpc.ErrDown) {
				state = "not running"
			} else if err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Sandbox %q is %s.\n", a.name, state)
			return nil
		}),
	}
}
