package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/cri/client"
	"crib/internal/rpc"
	"crib/lab/runtimes"
	"crib/sandbox/api"
)

func (a *app) run() *cobra.Command {
	sandbox := newSandboxFlags()
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run [flags] IMAGE [COMMAND...]",
		Short: "Run a container in a pod of its own",
		Long: "Run a container in a pod of its own, through the CRI socket, and exit with its code.\n" +
			"It starts the sandbox and pulls the image if need be.",
		Example: "  crib run -it --rm crib.internal/host\n" +
			"  crib run -d -p 8080:80 -v ./site:/usr/share/nginx/html:ro nginx",
		Args: cobra.MinimumNArgs(1),
		RunE: a.action(func(cmd *cobra.Command, args []string) error {
			pod, container, err := flags.configs(args[0], args[1:])
			if err != nil {
				return usageError(err)
			}
			if err := a.startIfDown(cmd, sandbox); err != nil {
				return err
			}
			if err := a.checkOwnRuntime(cmd.Context()); err != nil {
				return err
			}
			conn, err := client.Dial(a.layout.CRISocket())
			if err != nil {
				return err
			}
			defer conn.Close()
			// Catch SIGPIPE too, or "crib run ... | head" would leave the pod running.
			ctx, stop := signal.NotifyContext(cmd.Context(),
				syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
			defer stop()
			if err := a.pullIfMissing(ctx, conn, container.GetImage()); err != nil {
				return err
			}
			if !flags.detach {
				lock, err := takeOwnerLock(a.layout.OwnerLock(pod.GetMetadata().GetUid()))
				if err != nil {
					return err
				}
				defer os.Remove(lock.Name())
				defer lock.Close()
			}
			runner := &podRunner{CRI: conn, node: a.node, flags: flags}
			return runner.run(ctx, pod, container)
		}),
	}
	cmd.Flags().SetInterspersed(false)
	flags.add(cmd)
	sandbox.add(cmd)
	return cmd
}

func (a *app) pullIfMissing(ctx context.Context, conn *client.CRI, image *cri.ImageSpec) error {
	have, err := conn.ImageStatus(ctx, &cri.ImageStatusRequest{Image: image})
	if err != nil || have.GetImage() != nil {
		return err
	}
	_, err = a.pull(ctx, image.GetImage())
	return err
}

// takeOwnerLock locks the file at path. The kernel frees the lock when this process ends, even if it is killed,
// and the server then stops or removes the pod. See cri.WhenAbandoned.
func takeOwnerLock(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	return file, syscall.Flock(int(file.Fd()), syscall.LOCK_EX)
}

// checkOwnRuntime refuses another runtime, which would neither wait for the attach nor end a pod with its command.
func (a *app) checkOwnRuntime(ctx context.Context) error {
	info, err := api.Info.Do(ctx, a.node, rpc.None{})
	if err != nil {
		return err
	}
	return runtimes.Of(info.Options).Refuse(`"crib run"`)
}
