package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"crib/lab/kube"
)

func (a *app) kubeStop() *cobra.Command {
	return &cobra.Command{
		Use:   "stop COMPONENT",
		Short: "Stop one component, and keep it down",
		Long: "Send one component SIGTERM, and SIGKILL a second later. It stays down until \"crib kube start\",\n" +
			"through a reboot too. Pods keep running.",
		Example:   "  crib kube stop kubelet\n  crib kube stop apiserver",
		Args:      cobra.ExactArgs(1),
		ValidArgs: kube.Components,
		RunE: a.action(func(cmd *cobra.Command, args []string) error {
			component, err := kube.ComponentNamed(args[0])
			if err != nil {
				return usageError(err)
			}
			change, err := kube.StopComponent.Do(cmd.Context(), a.cluster(), component)
			if err != nil {
				return a.explainNoCluster(err)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%s is stopped%s.\n", component, ifElse(change.Already, " already", ""))
			return nil
		}),
	}
}

func (a *app) kubeStart() *cobra.Command {
	var request kube.StartRequest
	cmd := &cobra.Command{
		Use:       "start COMPONENT",
		Short:     "Bring back a component that you have stopped",
		Long:      "Start one component as it last ran, and wait until it is healthy.",
		Example:   "  crib kube start kubelet",
		Args:      cobra.ExactArgs(1),
		ValidArgs: kube.Components,
		RunE: a.action(func(cmd *cobra.Command, args []string) (err error) {
			request.Component, err = kube.ComponentNamed(args[0])
			if err != nil {
				return usageError(err)
			}
			change, err := kube.StartComponent.Do(cmd.Context(), a.cluster(), request)
			if err != nil {
				return a.explainNoCluster(err)
			}
			for _, warning := range change.Warnings {
				warn(cmd, warning)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%s is %s.\n", request.Component, ifElse(change.Already, "running already", "back"))
			return nil
		}),
	}
	addTimeoutFlag(cmd, &request.Timeout)
	return cmd
}
