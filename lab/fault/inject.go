package fault

import (
	"context"
	"fmt"
	"slices"

	"google.golang.org/grpc/status"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/internal/guard"
	"crib/internal/rpc"
)

// Active reports whether any rule could hit a call. If not, the server need not ask the node.
func Active() bool { return activeFlag.IsSet() }

// Inject runs in the CRI server. It calls work, the handler of the CRI call in ctx, and
// applies the matching rules around it: they may delay the call, fail it or change its reply.
func Inject(ctx context.Context, node *rpc.Client, work func(context.Context) (any, error)) (any, error) {
	detached := context.WithoutCancel(ctx)
	hits, err := match.Do(detached, node, rpc.None{})
	if err != nil {
		return nil, fmt.Errorf("look up the faults: %w", err)
	}
	before, after, workCtx := hits, []State(nil), ctx
	if i := slices.IndexFunc(hits, func(s State) bool { return s.After }); i >= 0 {
		before, after, workCtx = hits[:i], hits[i:], detached // the work must finish even if the client gives up
	}
	appliedBefore, err := applyHits(ctx, node, before)
	if err != nil {
		return nil, err
	}
	reply, workErr := work(workCtx)
	appliedAfter, err := applyHits(ctx, node, after)
	if err != nil {
		return nil, err
	}
	if reply, ok := reply.(*cri.StatusResponse); ok {
		for _, hit := range slices.Concat(appliedBefore, appliedAfter) {
			for _, condition := range reply.GetStatus().GetConditions() {
				if condition.GetType() == conditions[hit.NotReady] {
					condition.Status, condition.Reason, condition.Message = false, "CribFault", hit.reason()
				}
			}
		}
	}
	return reply, workErr
}

// applyHits applies each rule in turn, and returns those that were not cleared meanwhile.
func applyHits(ctx context.Context, node *rpc.Client, hits []State) (applied []State, _ error) {
	for _, hit := range hits {
		result, err := triggerAndWait(ctx, node, hit.ID)
		switch {
		case err != nil && ctx.Err() != nil:
			return nil, status.FromContextError(ctx.Err()).Err()
		case err != nil:
			return nil, fmt.Errorf("wait for fault %d: %w", hit.ID, err)
		case result == cleared:
		case hit.Error != "":
			return nil, status.Error(errorCodes[hit.Error], hit.reason())
		default:
			applied = append(applied, hit)
		}
	}
	return applied, nil
}

// triggerAndWait triggers a rule, and waits for its delay or hold. Cancelling ctx has
// an effect only once the wait has begun, so the trace shows the fault even if the client has left.
func triggerAndWait(ctx context.Context, node *rpc.Client, id int) (result outcome, err error) {
	detached, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	stop := func() bool { return false }
	for result, err = range trigger.Follow(detached, node, id) {
		if err != nil || result != waiting {
			break
		}
		stop = context.AfterFunc(ctx, guard.Func(cancel))
	}
	stop()
	return result, err
}
