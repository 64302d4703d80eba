package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"

	"github.com/spf13/cobra"

	"crib/internal/rpc"
	"crib/lab/kube"
	"crib/lab/kube/programs"
	"crib/lab/machine"
	"crib/sandbox/api"
)

func (a *app) nodeReboot() *cobra.Command {
	var request machine.RebootRequest
	var powerCut, graceful bool
	cmd := &cobra.Command{
		Use:   "reboot",
		Short: "Reboot the node, or cut its power",
		Long: "End the kubelet, send the containers SIGTERM, and boot the node again. It gets a new boot id,\n" +
			"and loses /run and its mounts. Disks stay, and the control plane, the trace and the fault rules go on.\n" +
			"The command returns once the kubelet answers again. If you interrupt it, the reboot goes on.",
		Example: "  crib node reboot\n  crib node reboot --power-cut --down-for 1m",
		Args:    cobra.NoArgs,
		RunE: a.action(func(cmd *cobra.Command, _ []string) error {
			switch {
			case powerCut && (graceful || cmd.Flags().Changed("grace")):
				return usageError(errors.New("--power-cut gives no warning, so it takes neither --graceful nor --grace"))
			case request.Grace == 0: // in a request, that would mean the default
				return usageError(errors.New("--grace must be more than 0; --power-cut gives none"))
			case request.Timeout == 0:
				return usageError(errors.New("--timeout must be more than 0"))
			case powerCut:
				request.Shutdown = machine.PowerCut
			case graceful:
				request.Shutdown = machine.Graceful
			}
			if err := request.Validate(); err != nil {
				return usageError(err)
			}
			return a.reboot(cmd, request)
		}),
	}
	flags := cmd.Flags()
	flags.BoolVar(&powerCut, "power-cut", false, "end the kubelet, the runtime and the containers in one instant")
	flags.BoolVar(&graceful, "graceful", false, "first tell the kubelet, as logind does, and let it stop its pods")
	flags.DurationVar(&request.DownFor, "down-for", 0, "keep the node down for this long, or until the next reboot")
	flags.DurationVar(&request.Grace, "grace", machine.DefaultGrace, "how long containers have from SIGTERM to SIGKILL")
	flags.DurationVar(&request.Timeout, "timeout", machine.DefaultBootTimeout,
		"how long to wait for the kubelet, once the node is up")
	return cmd
}

func (a *app) reboot(cmd *cobra.Command, request machine.RebootRequest) error {
	ctx := cmd.Context()
	client, err := machine.Connect(ctx, a.layout)
	if err != nil {
		return err
	}
	rebooted, err := machine.Reboot.Do(ctx, client, request)
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) {
		return fmt.Errorf("the reboot did not finish: the sandbox has stopped, or %s was killed", machine.RoleName)
	}
	if rebooted.Kubelet {
		fmt.Fprintln(cmd.OutOrStdout(), "The node is back, and its kubelet answers.")
		return nil
	}
	if err := errors.Join(err, a.clusterKubeletErr(ctx)); err != nil {
		return err
	}
	fmt.Fprintln(cmd.OutOrStdout(), "The node is back. No kubelet runs on it.")
	return nil
}

// clusterKubeletErr says what is wrong with the cluster's kubelet, if there is one that should run.
func (a *app) clusterKubeletErr(ctx context.Context) error {
	status, _ := kube.Inspect.Do(ctx, a.cluster(), rpc.None{}) // there may be no cluster
	for _, c := range status.Components {
		if c.Name == programs.Kubelet && c.Problem != kube.Stopped {
			return c.Err()
		}
	}
	return nil
}

// poweredOff reports whether the node is down for a reboot. It then has no pods, and no CRI.
func (a *app) poweredOff(ctx context.Context) bool {
	info, err := api.Info.Do(ctx, a.node, rpc.None{})
	return err == nil && info.PoweredOff
}
