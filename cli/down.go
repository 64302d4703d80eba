package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/cri/client"
	"crib/internal/rpc"
	"crib/sandbox/launch"
)

// graceMargin is what "crib down --grace" allows the sandbox for its own part, before it gives up on an orderly stop.
const graceMargin = 15 * time.Second

func (a *app) down() *cobra.Command {
	var grace time.Duration
	cmd := &cobra.Command{
		Use:   "down",
		Short: "Stop the sandbox and everything in it",
		Long: "Stop the sandbox and everything in it. Images stay, and so do the records of pods and containers.\n" +
			"It is quick because it sends no SIGTERM: containers and a cluster are killed. With --grace, a cluster\n" +
			"is stopped first, and then each container gets its stop signal and that long to exit.",
		Example: "  crib down\n  crib down --grace 30s",
		Args:    cobra.NoArgs,
		RunE: a.action(func(cmd *cobra.Command, _ []string) error {
			a.stopWatchdog()
			if grace < 0 {
				return usageError(errors.New("--grace cannot be negative"))
			}
			var graceErr error
			if grace > 0 {
				graceErr = a.stopGracefully(cmd.Context(), grace)
			}
			err := launch.Stop(cmd.Context(), a.layout)
			if errors.Is(err, rpc.ErrDown) {
				fmt.Fprintf(cmd.OutOrStdout(), "Sandbox %q is not running.\n", a.name)
				return nil
			} else if err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Sandbox %q is down.\n", a.name)
			if graceErr != nil {
				return fmt.Errorf("containers may have been killed without their grace period: %w",
					client.Plain(graceErr))
			}
			if !cmd.Flags().Changed("grace") {
				warn(cmd, "whatever still ran was killed, with no SIGTERM; --grace sends one")
			}
			return nil
		}),
	}
	cmd.Flags().DurationVar(&grace, "grace", 0,
		"send containers their stop signal, and wait up to this long, rounded up to seconds")
	return cmd
}

// stopGracefully stops all running containers at once. A cluster goes first, or its kubelet would start them again.
func (a *app) stopGracefully(ctx context.Context, grace time.Duration) error {
	ctx, cancel := context.WithDeadline(ctx, time.Now().Add(grace).Add(graceMargin))
	defer cancel()
	if _, err := a.stopComponents(ctx); err != nil {
		return err
	}
	if a.poweredOff(ctx) {
		return nil
	}
	conn, err := client.Dial(a.layout.CRISocket())
	if err != nil {
		return err
	}
	defer conn.Close()
	running, err := conn.ListContainers(ctx, &cri.ListContainersRequest{
		Filter: &cri.ContainerFilter{State: &cri.ContainerStateValue{State: cri.ContainerState_CONTAINER_RUNNING}},
	})
	if err != nil {
		return err
	}
	seconds := int64(math.Ceil(grace.Seconds()))
	var stops errgroup.Group
	for _, container := range running.GetContainers() {
		stops.Go(func() error {
			_, err := conn.StopContainer(ctx, &cri.StopContainerRequest{ContainerId: container.GetId(), Timeout: seconds})
			return err
		})
	}
	return stops.Wait()
}
