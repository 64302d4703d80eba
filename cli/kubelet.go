package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"crib/internal/rpc"
	"crib/lab/fastforward"
	"crib/lab/folder"
	"crib/lab/machine"
	"crib/lab/node"
	"crib/lab/programs"
	"crib/lab/roles"
	"crib/lab/spec"
	"crib/sandbox/api"
)

func (a *app) kubelet() *cobra.Command {
	flags := newSandboxFlags()
	var printConfig bool
	var kubeconfig, public string
	cmd := &cobra.Command{
		Use:   "kubelet [flags] [-- KUBELET FLAGS]",
		Short: "Run a real kubelet on static pods, in the foreground",
		Long: "Run an unmodified kubelet in the sandbox, in the foreground, on static pods and with no API server.\n" +
			"It starts the sandbox if need be. Pods outlive the kubelet, and the next one adopts them.",
		Example: "  crib kubelet --manifests ./pods\n" +
			"  crib kubelet --binary _output/bin/kubelet --wrap 'strace -f -o trace' -- --v=4",
		Args: exactArgsBeforeDash(0),
		RunE: a.action(func(cmd *cobra.Command, args []string) (err error) {
			ctx, cancel := context.WithCancel(cmd.Context())
			defer cancel() // releases the lock and the port that Prepare takes
			var k node.Kubelet
			k.KubeletOptions, err = a.loneKubelet(cmd, flags, args)
			if err != nil {
				return err
			}
			if kubeconfig != "" && flags.Time == spec.Fast {
				return usageError(errors.New("--time fast: another cluster's control plane cannot be on the node's clock"))
			}
			if kubeconfig != "" {
				kubeconfig, err = spec.ExistingPath(kubeconfig)
				if err != nil {
					return usageError(fmt.Errorf("--kubeconfig: %w", err))
				}
				if err := k.Join(kubeconfig, public); err != nil {
					return err
				}
			}
			if err := a.startForKubelet(cmd, flags); err != nil {
				return err
			}
			k.Node, err = api.Info.Do(cmd.Context(), a.node, rpc.None{})
			if err != nil {
				return err
			}
			if printConfig {
				config, err := k.Config()
				if err != nil {
					return err
				}
				_, err = cmd.OutOrStdout().Write(config)
				return err
			}
			showSetAside := a.watchSetAside()
			command, err := k.Prepare(ctx, a.node)
			showSetAside()
			if err != nil {
				return err
			}
			if flags.Time == spec.Fast {
				if err := fastforward.SetTime(ctx, a.layout, spec.Fast); err != nil {
					return err
				}
			}
			start := a.thisKubeStart(cmd, flags)
			start.warnOfLostOptions(cmd)
			start.save(cmd)
			warnOfHost(cmd, k.Node)
			if k.Manifests == "" {
				fmt.Fprintf(cmd.ErrOrStderr(), "crib: static pods go in %s\n", folder.Of(a.layout).Manifests())
			}
			return a.runOnNode(ctx, command, a.runKubelet)
		}),
	}
	flags.addWith(cmd, spec.Node|spec.Runtime|spec.Programs|spec.Kubelet|spec.Speed)
	cmd.Flags().BoolVar(&printConfig, "print-config", false, "print the kubelet's configuration, and do not run it")
	cmd.Flags().StringVar(&kubeconfig, "kubeconfig", "", "join the cluster in this `FILE` as a node")
	cmd.Flags().StringVar(&public, "publish", "",
		"with --kubeconfig: your `IP[:PORT]` at which that cluster reaches the kubelet")
	cmd.MarkFlagsRequiredTogether("kubeconfig", "publish")
	return cmd
}

// loneKubelet returns the options of a kubelet that has no control plane of crib's.
func (a *app) loneKubelet(cmd *cobra.Command, flags *sandboxFlags, args []string) (k node.KubeletOptions, _ error) {
	s := &flags.Spec
	if err := cmp.Or(takeKubeletFlags(cmd, s, args), flags.load(a.name)); err != nil {
		return k, err
	}
	if err := flags.inherit(spec.Programs | spec.Kubelet | spec.Components | spec.Speed); err != nil {
		return k, err
	}
	p, err := prepare(cmd, *s, []string{programs.Kubelet}, finder(cmd))
	p.Kubelet.Flags = append(s.FlagsOf(programs.Kubelet), p.Kubelet.Flags...)
	return p.Kubelet, err
}

// runKubelet is a remoteRun. The machine role is the kubelet's parent, since that gives it its view of the node.
func (a *app) runKubelet(
	ctx context.Context, command api.Command, stdio []*os.File, signals <-chan os.Signal,
) (int, error) {
	client, err := roles.Machine.Connect(ctx, a.layout)
	if err != nil {
		return 0, err
	}
	exit, err := machine.RunKubelet.Do(ctx, client, command, stdio, signals)
	return exit.Code, err
}
