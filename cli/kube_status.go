package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"crib/internal/rpc"
	"crib/lab/kube"
)

func (a *app) kubeStatus() *cobra.Command {
	var output outputFormat
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the cluster's components",
		Long: "Show the cluster's components, and the end of the log of any that has died. " +
			"The exit code is 3 if there is no cluster.",
		Example: "  crib kube status",
		Args:    cobra.NoArgs,
		RunE: a.action(func(cmd *cobra.Command, _ []string) error {
			out := cmd.OutOrStdout()
			status, err := kube.Inspect.Do(cmd.Context(), a.cluster(), rpc.None{})
			if output == "json" {
				printErr := printJSON(out, status) // even without a cluster, so that a script always gets JSON
				return errors.Join(printErr, a.explainNoCluster(err))
			}
			if err != nil {
				return a.explainNoCluster(err)
			}
			fmt.Fprintf(out, "The cluster is at %s. Node %s is %s.\n",
				status.Server, status.Node, ifElse(status.NodeReady, "Ready", "not Ready"))
			for _, c := range status.Components {
				fmt.Fprintf(out, "  %-24s %-8s %-9s %s\n",
					c.Name, ifElse(c.Running, "running", "dead"), c.Version, printable(c.Path))
				if c.Exits > 0 {
					fmt.Fprintf(out, "    deaths: %d; the last was %s, after:\n%s\n",
						c.Exits, c.LastExit, printable(c.LogTail))
				}
			}
			for _, problem := range status.Problems {
				fmt.Fprintln(out, "Warning:", printable(problem))
			}
			return nil
		}),
	}
	output.addFlag(cmd)
	return cmd
}
