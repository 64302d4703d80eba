package cluster

import (
	"context"
	"fmt"
	"sync"

	"crib/internal/rpc"
	"crib/lab/roles"
	"crib/sandbox/layout"
	"crib/sandbox/process/proctable"
)

// InspectAll calls Inspect on every node, and gives each component the pid by which the caller can signal it.
func InspectAll(ctx context.Context, l layout.Layout) (Status, error) {
	all := l.AllAdded()
	added := make([]Status, len(all))
	var calls sync.WaitGroup
	for i, node := range all {
		calls.Go(func() {
			added[i], _ = inspectOne(ctx, node) // then it is not Running
			added[i].Node = node.Node
		})
	}
	status, err := inspectOne(ctx, l)
	if calls.Wait(); err == nil {
		status.Nodes = added
	}
	return status, err
}

func inspectOne(ctx context.Context, l layout.Layout) (Status, error) {
	client := rpc.NewClient(roles.Kube.Socket(l))
	defer client.Close()
	status, err := Inspect.Do(ctx, client, rpc.None{})
	if err != nil {
		return Status{}, err
	}
	role, err := rpc.ListenerPID(ctx, roles.Kube.Socket(l))
	if err != nil {
		return Status{}, err
	}
	own := map[int]int{}
	if role != 0 { // else the caller is in a container, and cannot see the sandbox's processes
		own, err = proctable.FromNamespaceOf(role)
	}
	if err != nil {
		return Status{}, fmt.Errorf("find the components' pids: %w", err)
	}
	for i := range status.Components {
		status.Components[i].PID = own[status.Components[i].PID]
	}
	return status, nil
}
