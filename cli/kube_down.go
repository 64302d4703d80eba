package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/cri/client"
	"crib/internal/rpc"
	"crib/lab/kube"
	"crib/sandbox/api"
)

func (a *app) kubeDown() *cobra.Command {
	return &cobra.Command{
		Use:   "down",
		Short: "Stop the cluster and its pods",
		Long: "Stop the cluster, and kill its pods, which get no SIGTERM. " +
			"Its state stays for the next \"crib kube up\",\nand the sandbox keeps running.",
		Example: "  crib kube down",
		Args:    cobra.NoArgs,
		RunE: a.action(func(cmd *cobra.Command, _ []string) error {
			wasRunning, err := a.stopComponents(cmd.Context())
			if err != nil {
				return err
			}
			if wasRunning && !a.poweredOff(cmd.Context()) {
				if err := a.eachKubeletPod(cmd.Context(), stopPod); err != nil {
					return err
				}
			}
			err = os.Remove(kube.FolderOf(a.layout).Kubeconfig())
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "The cluster is %s.\n", ifElse(wasRunning, "down", "not running"))
			return nil
		}),
	}
}

// stopComponents ends the kube role and the programs that it runs. Pods go on.
func (a *app) stopComponents(ctx context.Context) (wasRunning bool, err error) {
	// Other errors are ignored: StopRole kills whatever did not stop gracefully.
	_, err = kube.Stop.Do(ctx, a.cluster(), rpc.None{})
	if errors.Is(err, rpc.ErrDown) {
		return false, nil
	}
	_, _ = a.reconnect(ctx) // or the next cluster could not start; a host without nftables has nothing to end
	_, err = api.StopRole.Do(ctx, a.node, kube.RoleName)
	return true, err
}

// eachKubeletPod calls do for the pods that a kubelet made, which it knows by their label.
func (a *app) eachKubeletPod(ctx context.Context, do func(context.Context, *client.CRI, string) error) error {
	conn, err := client.Dial(a.layout.CRISocket())
	if err != nil {
		return err
	}
	defer conn.Close()
	pods, err := conn.ListPodSandbox(ctx, &cri.ListPodSandboxRequest{})
	if err != nil {
		return err
	}
	for _, pod := range pods.GetItems() {
		if _, ok := pod.GetLabels()["io.kubernetes.pod.uid"]; !ok {
			continue
		}
		if err := do(ctx, conn, pod.GetId()); err != nil {
			return err
		}
	}
	return nil
}

func stopPod(ctx context.Context, conn *client.CRI, id string) error {
	_, err := conn.StopPodSandbox(ctx, &cri.StopPodSandboxRequest{PodSandboxId: id})
	return err
}

func removePod(ctx context.Context, conn *client.CRI, id string) error {
	_, err := conn.RemovePodSandbox(ctx, &cri.RemovePodSandboxRequest{PodSandboxId: id})
	return err
}
