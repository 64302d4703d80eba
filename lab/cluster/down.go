package cluster

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
	kubelettypes "k8s.io/kubelet/pkg/types"

	"crib/cri/client"
	"crib/internal/rpc"
	"crib/lab/event"
	"crib/lab/folder"
	"crib/lab/roles"
	"crib/sandbox/api"
	"crib/sandbox/layout"
)

// Ending says how a cluster's containers have ended.
type Ending struct {
	WasRunning bool  // the cluster
	Killed     int   // how many containers outlasted their grace period
	GraceErr   error // why they may have had none
}

// Down is called from outside a sandbox. It stops the cluster and its pods, and keeps its state.
func Down(ctx context.Context, l layout.Layout, grace time.Duration) (e Ending, err error) {
	// The kubelet goes first, or it would start again the containers that exit.
	// The rest goes on if it can, since a program may need DNS or the API server in order to stop.
	_, err = stopKubelet.Do(ctx, rpc.NewClient(roles.Kube.Socket(l)), rpc.None{})
	if e.WasRunning = !errors.Is(err, rpc.ErrDown); e.WasRunning {
		if err != nil {
			if err := stopRole(ctx, l); err != nil {
				return e, err
			}
		}
		e = interruptAll(ctx, l, grace)
		e.WasRunning = true
		if err := stopRole(ctx, l); err != nil {
			return e, err
		}
		if !isPoweredOff(ctx, l) {
			if err := eachPod(ctx, l, stopPod); err != nil {
				return e, err
			}
		}
	} else {
		stopNodes(ctx, l, grace)(&e) // they outlive a role that was killed
	}
	if err := os.Remove(folder.Of(l).Kubeconfig()); !errors.Is(err, fs.ErrNotExist) {
		return e, err
	}
	return e, nil
}

// stopRole ends the kube role, if there is one, and the programs that it runs. Pods go on.
func stopRole(ctx context.Context, l layout.Layout) error {
	// Other errors are ignored: StopRole kills whatever did not stop gracefully.
	if _, err := stop.Do(ctx, rpc.NewClient(roles.Kube.Socket(l)), rpc.None{}); errors.Is(err, rpc.ErrDown) {
		return nil
	}
	// A disconnection would keep the next cluster from starting. A host without nftables has none to end.
	_, _ = event.Happen(ctx, l, event.Request{Event: event.Event{Do: event.Reconnect}})
	_, err := api.StopRole.Do(ctx, rpc.NewClient(l.NodeSocket()), RoleName)
	return err
}

// interruptAll is interruptPods, and stops the added nodes meanwhile.
func interruptAll(ctx context.Context, l layout.Layout, grace time.Duration) (e Ending) {
	awaitNodes := stopNodes(ctx, l, grace)
	e.Killed, e.GraceErr = interruptPods(ctx, l, grace)
	awaitNodes(&e)
	return e
}

// interruptPods gives the kubelet's containers a grace period, and returns how many still run.
func interruptPods(ctx context.Context, l layout.Layout, grace time.Duration) (int, error) {
	if grace == 0 || isPoweredOff(ctx, l) {
		return 0, nil
	}
	request := api.Interruption{Grace: grace}
	err := eachPod(ctx, l, func(_ context.Context, _ *client.CRI, id string) error {
		request.Pods = append(request.Pods, id)
		return nil
	})
	if err != nil {
		return 0, client.Plain(err)
	}
	return api.InterruptPods.Do(ctx, rpc.NewClient(l.NodeSocket()), request)
}

// isPoweredOff reports whether the node is down for a reboot. It then has no pods, and no CRI.
func isPoweredOff(ctx context.Context, l layout.Layout) bool {
	info, err := api.Info.Do(ctx, rpc.NewClient(l.NodeSocket()), rpc.None{})
	return err == nil && info.PoweredOff
}

// eachPod calls do for the pods that a kubelet made, which it knows by their label.
func eachPod(ctx context.Context, l layout.Layout, do func(context.Context, *client.CRI, string) error) error {
	conn, err := client.Dial(l.CRISocket())
	if err != nil {
		return err
	}
	defer conn.Close()
	pods, err := conn.ListPodSandbox(ctx, &cri.ListPodSandboxRequest{})
	if err != nil {
		return err
	}
	for _, pod := range pods.GetItems() {
		if _, ok := pod.GetLabels()[kubelettypes.KubernetesPodUIDLabel]; !ok {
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
