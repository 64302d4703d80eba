package cluster

import (
	"context"
	"errors"

	"crib/internal/cause"
	"crib/internal/rpc"
	"crib/lab/roles"
	"crib/sandbox/api"
	"crib/sandbox/layout"
)

// ErrAlreadyUp says that another command has started the cluster, with a plan of its own.
var ErrAlreadyUp = errors.New("the cluster is already up")

// Start is called from outside a running sandbox. It starts the kube role there, has it carry out
// the plan, and returns once pods can run. It calls report with each step before the last.
func Start(ctx context.Context, l layout.Layout, plan Plan, report func(Step)) error {
	pid1, role := rpc.NewClient(l.NodeSocket()), rpc.NewClient(roles.Kube.Socket(l))
	defer pid1.Close()
	defer role.Close()
	if _, err := api.StartRole.Do(ctx, pid1, RoleName); err != nil {
		return err
	}
	for step, err := range up.Follow(ctx, role, plan) {
		if errors.Is(err, cause.Unsupported) { // it says how to restart a sandbox of another release
			step.Error = err.Error()
		} else if err != nil {
			break
		}
		switch {
		case step.Error != "" && step.Done:
			return errors.New(step.Error)
		case step.Error != "":
			// The role is exiting. Wait for that, or the next command could still reach it.
			_, err := api.StopRole.Do(ctx, pid1, RoleName)
			return errors.Join(errors.New(step.Error), err)
		case step.AlreadyUp:
			return ErrAlreadyUp
		case step.Done:
			return nil
		}
		report(step)
	}
	return errors.New(`the cluster was stopped while it started; see "crib logs"`)
}
