package tap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"crib/internal/rpc"
	"crib/lab/fault"
	"crib/lab/machine"
	"crib/lab/trace"
	"crib/sandbox/api"
)

// defaultDisconnection outlasts the 50 s after which the control plane calls a node NotReady.
const defaultDisconnection = time.Minute

// act is the rules' fault.Act. It makes the calls that "crib node" and "crib restart" would.
func (t *nodeTap) act(ctx context.Context, action fault.Action, downFor time.Duration) error {
	if action == fault.RestartRuntime {
		return t.restartRuntime(ctx, downFor)
	}
	client, err := machine.Connect(ctx, t.layout)
	if err != nil {
		return err
	}
	defer client.Close()
	switch action {
	case fault.KillKubelet:
		err = killKubelet(ctx, client)
	case fault.Reboot:
		_, err = machine.Reboot.Do(ctx, client, machine.RebootRequest{Shutdown: machine.Plain, DownFor: downFor})
	case fault.PowerCut:
		_, err = machine.Reboot.Do(ctx, client, machine.RebootRequest{Shutdown: machine.PowerCut, DownFor: downFor})
	case fault.Disconnect:
		_, err = machine.Disconnect.Do(ctx, client, cmp.Or(downFor, defaultDisconnection))
	default:
		err = errors.New("there is no such action")
	}
	return err
}

func (t *nodeTap) restartRuntime(ctx context.Context, downFor time.Duration) error {
	text := "the runtime is killed, and starts again"
	if downFor > 0 {
		text += fmt.Sprint(" in ", downFor)
	}
	t.hub.Publish(trace.Event{
		Kind: trace.Node, Scope: trace.ScopeOf(ctx), Action: string(fault.RestartRuntime), Text: text,
	})
	node := rpc.NewClient(t.layout.NodeSocket())
	defer node.Close()
	_, err := api.RestartServer.Do(ctx, node, downFor)
	return err
}

func killKubelet(ctx context.Context, client *rpc.Client) error {
	kubelet, err := machine.InspectKubelet.Do(ctx, client, rpc.None{})
	if err != nil {
		return err
	}
	if !kubelet.Wanted {
		return errors.New(`no kubelet of "crib kubelet" or "crib kube up" is running`)
	}
	_, err = machine.KillKubelet.Do(ctx, client, rpc.None{})
	return err
}
