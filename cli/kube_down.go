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
		Long: "Stop the cluster and its pods. Its state stays for the next \"crib kube up\", " +
			"and the sandbox keeps running.",
		Example: "  crib kube down",
		Args:    cobra.NoArgs,
		RunE: a.action(func(cmd *cobra.Command, _ []string) error {
			ctx, state := cmd.Context(), "not running"
			// Other errors are ignored: StopRole kills whatever did not stop gracefully.
			_, err := kube.Stop.Do(ctx, a.cluster(), rpc.None{})
			if !errors.Is(err, rpc.ErrDown) {
				if _, err := api.StopRole.Do(ctx, a.node, kube.RoleName); err != nil {
					return err
				}
				if err := a.stopKubeletPods(ctx); err != nil {
					return err
				}
				state = "down"
			}
			err = os.Remove(kube.FolderOf(a.layout).Kubeconfig())
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "The cluster is %s.\n", state)
			return nil
		}),
	}
}

// stopKubeletPods stops the pods that a kubelet made, which it knows by their label.
func (a *app) stopKubeletPods(ctx context.Context) error {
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
		if _, err := conn.StopPodSandbox(ctx, &cri.StopPodSandboxRequest{PodSandboxId: pod.GetId()}); err != nil {
			return err
		}
	}
	return nil
}
