package cli

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"crib/sandbox/launch"
)

func (a *app) reset() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "reset",
		Short: "Stop the sandbox and delete everything in it",
		Long: "Stop the sandbox and delete everything in it: images, pods, logs and its cluster, " +
			"with the files of subordinate ids.\n" +
			"Other sandboxes stay, and so do the Kubernetes programs in $XDG_CACHE_HOME/crib, which rm can delete.",
		Example: "  crib reset\n  crib reset --name test --yes",
		Args:    cobra.NoArgs,
		RunE: a.action(func(cmd *cobra.Command, _ []string) error {
			a.stopWatchdog()
			question := fmt.Sprintf("Delete sandbox %q, with everything in %s?", a.name, a.layout.Data)
			if err := confirm(cmd, yes, question); err != nil {
				return err
			}
			if err := launch.Erase(cmd.Context(), a.layout); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Sandbox %q is deleted.\n", a.name)
			return nil
		}),
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return cmd
}

// confirm asks a question on the terminal, unless --yes has answered it. It returns an error for a no.
func confirm(cmd *cobra.Command, yes bool, question string) error {
	if yes {
		return nil
	}
	if !isTerminal(os.Stdin) {
		return usageError(errors.New("there is no terminal to ask on; give --yes"))
	}
	fmt.Fprint(cmd.ErrOrStderr(), question, " [y/N] ")
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n')
	answer = strings.ToLower(strings.TrimSpace(answer))
	if answer != "y" && answer != "yes" {
		return errors.New("nothing was deleted")
	}
	return nil
}
