package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/client-go/tools/remotecommand"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/cri/client"
	"crib/internal/rpc"
	"crib/lab/kube"
	"crib/sandbox/api"
)

// stopGrace is how long a container has between the stop signal and SIGKILL.
const stopGrace = 10

func (a *app) run() *cobra.Command {
	var options api.Options
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run [flags] IMAGE [COMMAND...]",
		Short: "Run a container in a pod of its own",
		Long: "Run a container in a pod of its own, through the CRI socket, and exit with its code.\n" +
			"It starts the sandbox and pulls the image if need be.",
		Example: "  crib run -it --rm crib.internal/host\n  crib run -d -p 8080:80 -v ./site:/usr/share/nginx/html:ro nginx",
		Args:    cobra.MinimumNArgs(1),
		RunE: a.action(func(cmd *cobra.Command, args []string) error {
			pod, container, err := flags.configs(args[0], args[1:])
			if err != nil {
				return usageError(err)
			}
			if err := a.startIfDown(cmd, options); err != nil {
				return err
			}
			if kube.FolderOf(a.layout).HasKubelet() {
				fmt.Fprintln(cmd.ErrOrStderr(), "crib: this sandbox has a kubelet, which stops every pod but its own within seconds; use another --name")
			}
			conn, err := client.Dial(a.layout.CRISocket())
			if err != nil {
				return err
			}
			defer conn.Close()
			// SIGPIPE too, or "crib run ... | head" would leave the pod running.
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
			defer stop()
			if err := a.pullIfMissing(ctx, conn, container.GetImage()); err != nil {
				return err
			}
			if !flags.detach {
				lifeline, err := holdLifeline(a.layout.OwnerLock(pod.GetMetadata().GetUid()))
				if err != nil {
					return err
				}
				defer os.Remove(lifeline.Name())
				defer lifeline.Close()
			}
			return (&job{CRI: conn, node: a.node, flags: flags}).run(ctx, pod, container)
		}),
	}
	cmd.Flags().SetInterspersed(false)
	flags.add(cmd)
	addOptionFlags(cmd, &options)
	return cmd
}

func (a *app) startIfDown(cmd *cobra.Command, options api.Options) error {
	node, err := a.ensureUp(cmd.Context(), options, false)
	if err == nil && node != nil {
		fmt.Fprintf(cmd.ErrOrStderr(), "crib: started sandbox %q; \"%s\" stops it\n", a.name, a.spell("down"))
	}
	return err
}

func (a *app) pullIfMissing(ctx context.Context, conn *client.CRI, image *cri.ImageSpec) error {
	have, err := conn.ImageStatus(ctx, &cri.ImageStatusRequest{Image: image})
	if err == nil && have.GetImage() == nil {
		_, err = a.pull(ctx, image.GetImage())
	}
	return err
}

// holdLifeline takes the lock that cri.WhenAbandoned describes.
func holdLifeline(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	return file, syscall.Flock(int(file.Fd()), syscall.LOCK_EX)
}

// job is one "crib run".
type job struct {
	*client.CRI
	node  *rpc.Client
	flags runFlags
	id    string
}

func (j *job) run(ctx context.Context, podConfig *cri.PodSandboxConfig, config *cri.ContainerConfig) error {
	pod, err := j.RunPodSandbox(ctx, &cri.RunPodSandboxRequest{Config: podConfig})
	if err != nil {
		return err
	}
	code, err := j.runContainer(ctx, &cri.CreateContainerRequest{PodSandboxId: pod.GetPodSandboxId(), Config: config, SandboxConfig: podConfig})

	var cleanup error
	switch ctx := context.WithoutCancel(ctx); {
	case errors.Is(err, rpc.ErrDown):
	case err != nil || j.flags.remove:
		_, cleanup = j.RemovePodSandbox(ctx, &cri.RemovePodSandboxRequest{PodSandboxId: pod.GetPodSandboxId()})
	case !j.flags.detach: // frees the host ports, and keeps the log
		_, cleanup = j.StopPodSandbox(ctx, &cri.StopPodSandboxRequest{PodSandboxId: pod.GetPodSandboxId()})
	}
	if err := errors.Join(client.Plain(err), client.Plain(cleanup)); err != nil {
		return err
	}
	return exit{code: code}
}

func (j *job) runContainer(ctx context.Context, request *cri.CreateContainerRequest) (int, error) {
	created, err := j.CreateContainer(ctx, request)
	if err != nil {
		return 0, err
	}
	j.id = created.GetContainerId()
	if j.flags.detach {
		if _, err := j.StartContainer(ctx, &cri.StartContainerRequest{ContainerId: j.id}); err != nil {
			return 0, err
		}
		_, err := fmt.Println(j.id)
		return 0, err
	}
	// A signal stops the container. The session stays, for its last words.
	lasting := context.WithoutCancel(ctx)
	defer context.AfterFunc(ctx, func() {
		signal.Reset(syscall.SIGINT) // a second Ctrl-C gives up waiting
		_, _ = j.StopContainer(lasting, &cri.StopContainerRequest{ContainerId: j.id, Timeout: stopGrace})
	})()
	if err := j.startAttached(lasting); err != nil {
		return 0, err
	}
	return j.awaitExit(lasting)
}

func (j *job) startAttached(ctx context.Context) error {
	streams := remotecommand.StreamOptions{Stdout: os.Stdout, Stderr: os.Stderr, Tty: j.flags.tty}
	if j.flags.interactive {
		streams.Stdin = os.Stdin
	}
	if j.flags.tty {
		streams.Stderr, streams.TerminalSizeQueue = nil, watchSize()
	}
	if j.flags.tty && j.flags.interactive && isTerminal(os.Stdin) {
		restore, err := makeRaw()
		if err != nil {
			return err
		}
		defer restore()
	}
	attach, err := j.Attach(ctx, &cri.AttachRequest{
		ContainerId: j.id, Stdin: j.flags.interactive, Stdout: true, Stderr: !j.flags.tty, Tty: j.flags.tty,
	})
	if err != nil {
		return err
	}
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() error { return client.Stream(ctx, attach.GetUrl(), streams) })
	both.Go(func() error {
		_, err := j.StartContainer(ctx, &cri.StartContainerRequest{ContainerId: j.id})
		return err
	})
	return both.Wait()
}

// awaitExit asks for the code, which an attach does not carry. It sits out a restart of the server.
func (j *job) awaitExit(ctx context.Context) (int, error) {
	for ; ; time.Sleep(10 * time.Millisecond) {
		reply, err := j.ContainerStatus(ctx, &cri.ContainerStatusRequest{ContainerId: j.id})
		if status.Code(err) == codes.Unavailable {
			_, err = api.Info.Do(ctx, j.node, rpc.None{})
		}
		if container := reply.GetStatus(); err != nil || container.GetState() == cri.ContainerState_CONTAINER_EXITED {
			return int(container.GetExitCode()), err
		}
	}
}
