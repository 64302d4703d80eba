package cli

import (
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"crib/internal/rpc"
	"crib/lab/kube"
	"crib/lab/kube/programs"
	"crib/sandbox/api"
)

func (a *app) kubeUp() *cobra.Command {
	var options api.Options
	var flags clusterFlags
	cmd := &cobra.Command{
		Use:   "up [flags] [-- KUBELET FLAGS]",
		Short: "Start the cluster, and return when pods can run",
		Long: "Start etcd, the API server, the controller manager, the scheduler, " +
			"the kubelet and kube-proxy in the sandbox,\n" +
			"and return when pods can run. It starts the sandbox if need be, and is safe to repeat.",
		Example: "  crib kube up\n  crib kube up --feature-gates ImageVolume=true --flag apiserver:--v=4",
		Args:    exactArgsBeforeDash(0),
		RunE: a.action(func(cmd *cobra.Command, args []string) error {
			began := time.Now()
			if _, err := kube.Inspect.Do(cmd.Context(), a.cluster(), rpc.None{}); err == nil {
				return a.reportAlreadyUp(cmd, options, args)
			}
			plan, err := flags.plan(cmd, args)
			if err != nil {
				return err
			}
			if err := a.startIfDown(cmd, options); err != nil {
				return err
			}
			if _, err := api.StartRole.Do(cmd.Context(), a.node, kube.RoleName); err != nil {
				return err
			}
			for step, err := range kube.Up.Follow(cmd.Context(), a.cluster(), plan) {
				switch {
				case err != nil:
					return fmt.Errorf("the cluster was stopped while it started; see \"%s\"", a.commandLine("logs"))
				case step.Error != "":
					return errors.New(step.Error)
				case step.Done:
					return a.printClusterUp(cmd, "up")
				case step.Warning:
					fmt.Fprintln(cmd.ErrOrStderr(), "crib:", printable(step.Text))
				default:
					fmt.Fprintf(cmd.OutOrStdout(), "%5.1fs  %s\n", time.Since(began).Seconds(), step.Text)
				}
			}
			return nil
		}),
	}
	flags.kubelet.add(cmd)
	flags.source.add(cmd)
	addTimeoutFlag(cmd, &flags.timeout)
	addOptionFlags(cmd, &options)
	set := cmd.Flags()
	set.StringArrayVar(&flags.gates, "feature-gates", nil,
		"set gates, as `[COMPONENT:]GATE=true,...`; without a component, for all (repeatable)")
	set.StringArrayVar(&flags.extra, "flag", nil,
		"give a component a flag, as `COMPONENT:--FLAG=VALUE` (repeatable)")
	set.StringVar(&flags.services, "service-cidr", "",
		"the `RANGE` of Service addresses in a new cluster (default 10.96.0.0/16)")
	set.StringVar(&flags.listen, "api-address", "",
		"publish the API server at this `IP[:PORT]` of yours, besides 127.0.0.1")
	return cmd
}

// reportAlreadyUp handles "crib kube up" on a running cluster: it warns of the flags that have no effect.
func (a *app) reportAlreadyUp(cmd *cobra.Command, options api.Options, args []string) error {
	if _, err := a.ensureUp(cmd.Context(), options); err != nil {
		return err
	}
	ignored := slices.Clone(args)
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if !slices.Contains([]string{"name", "timeout", "registry-mirror", "allow-host-loopback"}, flag.Name) {
			ignored = append(ignored, "--"+flag.Name)
		}
	})
	if len(ignored) > 0 {
		fmt.Fprintf(cmd.ErrOrStderr(), "crib: the running cluster keeps the options that it was started with; "+
			"to change %s, run \"%s\" first\n", strings.Join(ignored, ", "), a.commandLine("kube down"))
	}
	return a.printClusterUp(cmd, "already up")
}

func (a *app) printClusterUp(cmd *cobra.Command, state string) error {
	status, err := kube.Inspect.Do(cmd.Context(), a.cluster(), rpc.None{})
	if err != nil {
		return a.explainNoCluster(err)
	}
	out := cmd.OutOrStdout()
	fmt.Fprintf(out, "The cluster is %s at %s.\nNext:\n  eval \"$(%s)\" && kubectl get nodes\n",
		state, status.Server, a.commandLine("env"))
	if _, err := exec.LookPath(programs.Kubectl); err != nil {
		fmt.Fprintln(out, `kubectl is not on your PATH; "crib kube download" gets one.`)
	}
	return nil
}
