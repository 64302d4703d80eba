package fault

import (
	"context"
	"fmt"
	"slices"

	"google.golang.org/grpc/status"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/internal/rpc"
)

// Active reports whether any rule could hit a call. If not, the server need not ask the node.
func Active() bool { return armed.IsSet() }

// Inject is the server's end: it does the work of the call in ctx, as far as the rules let it.
func Inject(ctx context.Context, node *rpc.Client, work func(context.Context) (any, error)) (any, error) {
	detached := context.WithoutCancel(ctx)
	hits, err := match.Do(detached, node, rpc.None{})
	if err != nil {
		return nil, fmt.Errorf("look up the faults: %w", err)
	}
	before, after, workCtx := hits, []State(nil), ctx
	if i := slices.IndexFunc(hits, func(s State) bool { return s.After }); i >= 0 {
		before, after, workCtx = hits[:i], hits[i:], detached
	}
	early, err := suffer(ctx, node, before)
	if err != nil {
		return nil, err
	}
	reply, workErr := work(workCtx)
	late, err := suffer(ctx, node, after)
	if err != nil {
		return nil, err
	}
	if reply, ok := reply.(*cri.StatusResponse); ok {
		for _, hit := range slices.Concat(early, late) {
			for _, condition := range reply.GetStatus().GetConditions() {
				if condition.GetType() == conditions[hit.NotReady] {
					condition.Status, condition.Reason, condition.Message = false, "CribFault", hit.reason()
				}
			}
		}
	}
	return reply, workErr
}

// suffer lets each rule take effect, and returns those that have not been cleared meanwhile.
func suffer(ctx context.Context, node *rpc.Client, hits []State) (standing []State, _ error) {
	for _, hit := range hits {
		switch result, err := await(ctx, node, hit.ID); {
		case err != nil && ctx.Err() != nil:
			return nil, status.FromContextError(ctx.Err()).Err()
		case err != nil:
			return nil, fmt.Errorf("wait for fault %d: %w", hit.ID, err)
		case result == cleared:
		case hit.Error != "":
			return nil, status.Error(errorCodes[hit.Error], hit.reason())
		default:
			standing = append(standing, hit)
		}
	}
	return standing, nil
}

// await heeds ctx only once the wait has begun, so the trace has the fault even if the caller has left.
func await(ctx context.Context, node *rpc.Client, id int) (result outcome, err error) {
	detached, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer hangUp()
	stop := func() bool { return false }
	for result, err = range strike.Follow(detached, node, id) {
		if err != nil || result != waiting {
			break
		}
		stop = context.AfterFunc(ctx, hangUp)
	}
	stop()
	return result, err
}
