package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"crib/lab/cluster"
)

func (a *app) kubeStatus() *cobra.Command {
	var output outputFormat
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the cluster's components",
		Long: "Show the cluster's components, with the pids that kill takes in your shell, and the end of the log\n" +
			"of any that has died.\n" +
			"The exit code is 1 if one is stopped, dead, crash-looping or not answering, and 3 if there is no cluster.",
		Example: "  crib kube status",
		Args:    cobra.NoArgs,
		RunE: a.action(func(cmd *cobra.Command, _ []string) error {
			out := cmd.OutOrStdout()
			status, err := cluster.InspectAll(cmd.Context(), a.layout)
			for i, problem := range status.Problems {
				status.Problems[i] = nameSandbox(problem, a.name)
			}
			if output == "json" {
				printErr := printJSON(out, status) // even without a cluster, so that a script always gets JSON
				return errors.Join(printErr, a.explainNoCluster(err), status.Err())
			}
			if err != nil {
				return a.explainNoCluster(err)
			}
			printCluster(out, status)
			return status.Err()
		}),
	}
	output.addFlag(cmd)
	return cmd
}

func printCluster(out io.Writer, status cluster.Status) {
	health := ifElse(status.Err() == nil, "", ", and is not healthy")
	switch {
	case status.Server == "":
		fmt.Fprintf(out, "Node %s has a kubelet with no API server%s.\n", status.Node, health)
	case status.Node == "":
		fmt.Fprintf(out, "The API server is at %s%s. Its node is another sandbox.\n", status.Server, health)
	default:
		fmt.Fprintf(out, "The cluster is at %s%s. Node %s is %s.\n",
			status.Server, health, status.Node, ifElse(status.NodeReady, "Ready", "not Ready"))
	}
	printComponents(out, status)
	for _, n := range status.Nodes {
		fmt.Fprintf(out, "Node %s is %s.\n", n.Node, ifElse(n.NodeReady, "Ready", ifElse(n.Running, "not Ready", "down")))
		printComponents(out, n)
	}
}

func printComponents(out io.Writer, status cluster.Status) {
	for _, c := range status.Components {
		state := cmp.Or(c.Problem, ifElse(c.Running, "running", "dead"))
		pid := ifElse(c.PID == 0, "", fmt.Sprint("pid ", c.PID))
		fmt.Fprintf(out, "  %-24s %-13s %-11s %-9s %s\n", c.Name, state, pid, c.Version, printable(c.Path))
		switch {
		case c.Exits == 0:
		case c.Problem == "":
			fmt.Fprintf(out, "    deaths: %d; the last was %s, after:\n%s\n", c.Exits, c.LastExit, printable(c.LogTail))
		default: // the command's error has the log
			fmt.Fprintf(out, "    deaths: %d; the last was %s\n", c.Exits, c.LastExit)
		}
	}
	for _, port := range status.LoadBalancers {
		fmt.Fprintf(out, "Port %d/%s of Service %s is at %s.\n", port.Port, port.Protocol, port.Service, port.Address)
	}
	for _, problem := range status.Problems {
		fmt.Fprintln(out, "Warning:", printable(problem))
	}
}
