package cli

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"crib/internal/cause"
	"crib/internal/rpc"
	"crib/lab/cluster"
	"crib/lab/programs"
	"crib/lab/spec"
	"crib/sandbox/api"
	"crib/sandbox/doctor"
)

func (a *app) kubeUp() *cobra.Command {
	flags := &sandboxFlags{Spec: spec.Spec{Timeout: spec.DefaultTimeout}}
	cmd := &cobra.Command{
		Use:   "up [flags] [-- KUBELET FLAGS]",
		Short: "Start the cluster, and return when pods can run",
		Long: "Start etcd, the API server, the controller manager, the scheduler, " +
			"the kubelet and kube-proxy in the sandbox,\n" +
			"and return when pods can run. It starts the sandbox if need be, and is safe to repeat.\n" +
			"A cluster keeps its Kubernetes release, unless --version or --bin-dir gives it the next.",
		Example: "  crib kube up\n  crib kube up --nodes 3\n" +
			"  crib kube up --feature-gates ImageVolume=true --flag apiserver:--v=4",
		Args: exactArgsBeforeDash(0),
		RunE: a.action(func(cmd *cobra.Command, args []string) error {
			began := time.Now()
			if err := takeKubeletFlags(cmd, &flags.Spec, args); err != nil {
				return err
			}
			if err := flags.load(a.name); err != nil {
				return err
			}
			_, err := cluster.CurrentPlan.Do(cmd.Context(), a.kubeRole(), rpc.None{})
			if !errors.Is(err, cause.Unavailable) {
				return a.reportAlreadyUp(cmd, flags)
			}
			if err := flags.inherit(spec.Kubernetes); err != nil {
				return err
			}
			plan, err := prepare(cmd, flags.Spec, programs.Components, finder(cmd).KeepingRelease(cmd.Context(), a.layout))
			if err != nil {
				return err
			}
			if plan.Caller, err = currentCaller(flags.Timeout); err != nil {
				return err
			}
			if err := a.startForKubelet(cmd, flags); err != nil {
				return err
			}
			if plan.Spec.Node, err = a.shape(cmd); err != nil {
				return err
			}
			if err := a.planNodes(cmd, &plan); err != nil {
				return err
			}
			start := a.thisKubeStart(cmd, flags)
			start.warnOfLostOptions(cmd)
			if err := a.startCluster(cmd, plan, began); errors.Is(err, cluster.ErrAlreadyUp) {
				return a.reportAlreadyUp(cmd, flags)
			} else if err != nil {
				return err
			}
			start.save(cmd)
			if err := a.addMissingNodes(cmd, &plan.Spec); err != nil { // a sandbox of an older release has ignored them
				return err
			}
			return a.printClusterUp(cmd, "up")
		}),
	}
	flags.addWith(cmd, spec.Node|spec.Runtime|spec.Kubernetes)
	return cmd
}

// shape returns that of the running sandbox, which --nodes gives to all.
func (a *app) shape(cmd *cobra.Command) (spec.Shape, error) {
	info, err := api.Info.Do(cmd.Context(), a.node, rpc.None{})
	if err != nil {
		return spec.Shape{}, err
	}
	return spec.ShapeOf(info.Options)
}

// prepare is cluster.Prepare, with the exit code for a mistake in the config file.
func prepare(cmd *cobra.Command, s spec.Spec, names []string, find cluster.Finder) (cluster.Plan, error) {
	plan, err := cluster.Prepare(cmd.Context(), s, names, find)
	if errors.As(err, new(cluster.SettingsError)) {
		err = usageError(err)
	}
	return plan, err
}

// startCluster shows the steps of the start.
func (a *app) startCluster(cmd *cobra.Command, plan cluster.Plan, began time.Time) error {
	showSetAside := a.watchSetAside()
	defer showSetAside()
	return cluster.Start(cmd.Context(), a.layout, plan, func(step cluster.Step) {
		if showSetAside(); step.Warning {
			warn(cmd, step.Text)
		} else {
			fmt.Fprintf(cmd.OutOrStdout(), "%5.1fs  %s\n", time.Since(began).Seconds(), step.Text)
		}
	})
}

// reportAlreadyUp handles "crib kube up" on a running cluster. It fails if that lacks something that the flags ask for.
func (a *app) reportAlreadyUp(cmd *cobra.Command, flags *sandboxFlags) error {
	if err := a.startIfDown(cmd, flags); err != nil {
		return err
	}
	start := a.thisKubeStart(cmd, flags)
	if err := start.checkFileUnchanged(cmd, "the cluster", a.commandLine("kube down")); err != nil {
		return err
	}
	running, err := cluster.CurrentPlan.Do(cmd.Context(), a.kubeRole(), rpc.None{})
	if err != nil {
		return a.explainNoCluster(err)
	}
	differences, err := running.Unmet(cmd.Context(), &flags.Spec)
	if err != nil {
		return err
	}
	var unmet []string
	for _, d := range differences {
		name := "--" + d.Flag
		if d.Flag == spec.AfterDash {
			name = "the flags after --"
		}
		unmet = append(unmet, name)
	}
	if len(unmet) > 0 {
		return fmt.Errorf("the cluster is running with other options; to change %s, run \"%s\" first",
			strings.Join(unmet, " and "), a.commandLine("kube down"))
	}

	if flags.Node, err = a.shape(cmd); err != nil {
		return err
	}
	a.warnOfOtherNodes(cmd, &flags.Spec)
	if err := a.addMissingNodes(cmd, &flags.Spec); err != nil {
		return err
	}
	return a.printClusterUp(cmd, "already up")
}

func (a *app) printClusterUp(cmd *cobra.Command, state string) error {
	status, err := cluster.InspectAll(cmd.Context(), a.layout)
	if err != nil {
		return a.explainNoCluster(err)
	}
	if err := status.Err(); err != nil {
		return err
	}
	node, err := api.Info.Do(cmd.Context(), a.node, rpc.None{})
	if err != nil {
		return err
	}
	warnOfHost(cmd, node)
	for _, problem := range status.Problems {
		warn(cmd, problem)
	}
	out := cmd.OutOrStdout()
	fmt.Fprintf(out, "The cluster is %s at %s.\nNext:\n  eval \"$(%s)\" && kubectl get nodes\n",
		state, status.Server, a.commandLine("env"))
	if doctor.Observe().EndsAtLogout(node.Cgroup) {
		fmt.Fprintf(out, "Your last logout ends the cluster; %q prevents that.\n", doctor.Linger)
	}
	if _, err := exec.LookPath(programs.Kubectl); err != nil {
		fmt.Fprintln(out, `kubectl is not on your PATH; "crib kube download" gets one.`)
	}
	return nil
}
