package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"crib/lab/cluster"
	"crib/lab/folder"
)

func (a *app) kubeReset() *cobra.Command {
	var yes bool
	var grace graceFlag
	cmd := &cobra.Command{
		Use:   "reset",
		Short: "Delete the cluster, and keep the images",
		Long: "Stop the cluster and delete it: its objects, keys and logs, and its pods with their volumes.\n" +
			"Images stay, and so do your static pods' manifests and what pods wrote to a hostPath of the first node.\n" +
			"Added nodes are deleted with their disks.",
		Example: "  crib kube reset\n  crib kube reset --yes && crib kube up --version 1.35",
		Args:    cobra.NoArgs,
		RunE: a.action(func(cmd *cobra.Command, _ []string) error {
			if err := grace.check(); err != nil {
				return err
			}
			if _, err := os.Lstat(string(folder.Of(a.layout))); errors.Is(err, fs.ErrNotExist) {
				fmt.Fprintf(cmd.OutOrStdout(), "Sandbox %q has no cluster.\n", a.name)
				return nil
			}
			if err := confirm(cmd, yes, fmt.Sprintf("Delete the cluster of sandbox %q?", a.name)); err != nil {
				return err
			}
			if err := a.deleteCluster(cmd, grace); err != nil {
				return err
			}
			fmt.Fprintln(cmd.OutOrStdout(), "The cluster is deleted.")
			return nil
		}),
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	grace.add(cmd)
	return cmd
}

func (a *app) deleteCluster(cmd *cobra.Command, grace graceFlag) error {
	config, _, err := a.configToStart(cmd.Context(), newSandboxFlags())
	if err != nil {
		return err
	}
	defer a.watchSetAside()()
	ending, err := cluster.Reset(cmd.Context(), config, grace.Duration)
	if err != nil {
		return err
	}
	return grace.report(cmd, ending.Killed, ending.GraceErr)
}
