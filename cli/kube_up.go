package cli

import (
	"errors"
	"fmt"
	"net/netip"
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

type clusterFlags struct {
	kubelet          kubeletFlags
	source           programFlags
	gates, extra     []string
	services, listen string
	patience         time.Duration
}

func (a *app) kubeUp() *cobra.Command {
	var options api.Options
	var flags clusterFlags
	cmd := &cobra.Command{
		Use:   "up [flags] [-- KUBELET FLAGS]",
		Short: "Start the cluster, and return when pods can run",
		Long: "Start etcd, the API server, the controller manager, the scheduler, the kubelet and kube-proxy in the sandbox,\n" +
			"and return when pods can run. It starts the sandbox if need be, and is safe to repeat.",
		Example: "  crib kube up\n  crib kube up --feature-gates ImageVolume=true --flag apiserver:--v=4",
		Args:    onlyAfterDash(0),
		RunE: a.action(func(cmd *cobra.Command, args []string) error {
			began := time.Now()
			if _, err := kube.Inspect.Do(cmd.Context(), a.cluster(), rpc.None{}); err == nil {
				return a.alreadyClustered(cmd, options, args)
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
					return fmt.Errorf("the cluster was stopped while it started; see \"%s\"", a.spell("logs"))
				case step.Error != "":
					return errors.New(step.Error)
				case step.Done:
					return a.announceCluster(cmd, "up")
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
	addPatienceFlag(cmd, &flags.patience)
	addOptionFlags(cmd, &options)
	set := cmd.Flags()
	set.StringArrayVar(&flags.gates, "feature-gates", nil, "set gates, as `[COMPONENT:]GATE=true,...`; without a component, for all (repeatable)")
	set.StringArrayVar(&flags.extra, "flag", nil, "give a component a flag, as `COMPONENT:--FLAG=VALUE` (repeatable)")
	set.StringVar(&flags.services, "service-cidr", "", "the `RANGE` of Service addresses in a new cluster (default 10.96.0.0/16)")
	set.StringVar(&flags.listen, "api-address", "", "publish the API server at this `IP[:PORT]` of yours, besides 127.0.0.1")
	return cmd
}

func (f *clusterFlags) plan(cmd *cobra.Command, afterDash []string) (plan kube.Plan, err error) {
	if plan.Flags, err = f.componentFlags(); err != nil {
		return plan, usageError(err)
	}
	if f.services != "" {
		if plan.Services, err = netip.ParsePrefix(f.services); err != nil || !plan.Services.Addr().Is4() || plan.Services != plan.Services.Masked() {
			return plan, usageError(fmt.Errorf("--service-cidr: %q is not an IPv4 range such as 10.96.0.0/16", f.services))
		}
	}
	if f.listen != "" {
		if plan.API, err = kube.ParseAddress(f.listen, 0); err != nil {
			return plan, usageError(fmt.Errorf("--api-address: %w", err))
		}
	}
	if err := f.kubelet.apply(cmd, afterDash, &plan.Kubelet); err != nil {
		return plan, err
	}
	own := plan.Kubelet.Program.Path != ""
	needed := slices.DeleteFunc(slices.Clone(kube.Components), func(name string) bool { return own && name == programs.Kubelet })
	if plan.Programs, err = f.source.find(cmd, needed...); err != nil {
		return plan, err
	}
	if !own {
		plan.Kubelet.Program = plan.Programs[programs.Kubelet]
	}
	plan.Caller, err = caller(f.patience)
	return plan, err
}

func (f *clusterFlags) componentFlags() (map[string][]string, error) {
	flags := map[string][]string{}
	add := func(name, flag string) error {
		component, err := kube.ComponentNamed(name)
		flags[component] = append(flags[component], flag)
		return err
	}
	for _, value := range f.gates {
		names, gates := kube.Components[1:], value // etcd's gates are its own
		if name, rest, found := strings.Cut(value, ":"); found {
			names, gates = []string{name}, rest
		}
		for _, name := range names {
			if err := add(name, "--feature-gates="+gates); err != nil {
				return nil, fmt.Errorf("--feature-gates: %w", err)
			}
		}
	}
	for _, value := range f.extra {
		name, flag, _ := strings.Cut(value, ":")
		if !strings.HasPrefix(flag, "-") {
			return nil, fmt.Errorf("--flag %q: want COMPONENT:--FLAG=VALUE, as in apiserver:--v=4", value)
		}
		if err := add(name, flag); err != nil {
			return nil, fmt.Errorf("--flag: %w", err)
		}
	}
	return flags, nil
}

// alreadyClustered says which flags come too late.
func (a *app) alreadyClustered(cmd *cobra.Command, options api.Options, args []string) error {
	if _, err := a.ensureUp(cmd.Context(), options, false); err != nil {
		return err
	}
	late := slices.Clone(args)
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if !slices.Contains([]string{"name", "timeout", "registry-mirror", "allow-host-loopback"}, flag.Name) {
			late = append(late, "--"+flag.Name)
		}
	})
	if len(late) > 0 {
		fmt.Fprintf(cmd.ErrOrStderr(), "crib: the running cluster keeps the options that it was started with; to change %s, run \"%s\" first\n",
			strings.Join(late, ", "), a.spell("kube down"))
	}
	return a.announceCluster(cmd, "already up")
}

func (a *app) announceCluster(cmd *cobra.Command, state string) error {
	status, err := kube.Inspect.Do(cmd.Context(), a.cluster(), rpc.None{})
	if err != nil {
		return a.needCluster(err)
	}
	out := cmd.OutOrStdout()
	fmt.Fprintf(out, "The cluster is %s at %s.\nNext:\n  eval \"$(%s)\" && kubectl get nodes\n", state, status.Server, a.spell("env"))
	if _, err := exec.LookPath(programs.Kubectl); err != nil {
		fmt.Fprintln(out, `kubectl is not on your PATH; "crib kube download" gets one.`)
	}
	return nil
}
