package fault

import (
	"context"
	"fmt"
	"log/slog"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"crib/internal/guard"
	"crib/internal/rpc"
	"crib/lab/trace"
)

// Active reports whether any rule could hit a call. If not, a server need not ask the node.
func Active(flags trace.Flags) bool { return flags.IsSet(activeFlag) }

// Call is what the rules need to know besides the trace.Scope, which travels in the context.
type Call struct {
	// Kubelet and Server are the pids at the two ends, or 0 for any other caller and for a plugin.
	Kubelet, Server int
	// Message is set for one message of a streamed call, and is its summary.
	Message string
}

// Inject runs in the CRI server or in a plugin. It calls work, the handler of the call in ctx, and applies
// the matching rules around it: they may delay the call, fail it, change its reply or upset the node.
func Inject(
	ctx context.Context, node *rpc.Client, call Call, work func(_ context.Context, isHit bool) (proto.Message, error),
) (proto.Message, error) {
	before, err := ask(ctx, node, applyBefore, call)
	if err != nil {
		return nil, err
	}
	workCtx := ctx
	if len(before.After) > 0 {
		workCtx = context.WithoutCancel(ctx) // the work must finish even if the client gives up
	}
	reply, workErr := work(workCtx, len(before.Applied)+len(before.After) > 0)
	after, err := askAfter(ctx, node, call, before.After)
	if err != nil {
		return nil, err
	}
	if workErr != nil || reply == nil {
		return nil, workErr
	}
	replies, err := changeAll(ctx, node, append(before.Applied, after.Applied...), reply)
	if err != nil {
		return nil, err
	}
	return replies[0], nil
}

// InjectMessage is Inject for one message of a streamed call, where the work is to send it.
func InjectMessage(
	ctx context.Context, node *rpc.Client, call Call, message proto.Message, send func(proto.Message) error,
) error {
	before, err := ask(ctx, node, applyBefore, call)
	if err != nil {
		return err
	}
	messages, err := changeAll(ctx, node, before.Applied, message)
	if err != nil {
		return err
	}
	for _, message := range messages {
		if err := send(message); err != nil {
			return err
		}
	}
	_, err = askAfter(ctx, node, call, before.After)
	return err
}

// changeAll passes a message through each rule in turn. A filter that fails makes the call fail, since
// the reply as it was would look like a run in which the fault had done no harm.
func changeAll(ctx context.Context, node *rpc.Client, hits []State, message proto.Message) ([]proto.Message, error) {
	messages := []proto.Message{message}
	for _, hit := range hits {
		var err error
		messages, err = hit.changeEach(ctx, messages)
		if ctx.Err() != nil {
			return nil, status.FromContextError(ctx.Err()).Err()
		}
		if hit.Edit != "" {
			tellOfEdit(ctx, node, hit.ID, err)
		}
		if err != nil {
			return nil, status.Errorf(codes.Internal, "crib fault %d cannot edit the reply: %v", hit.ID, err)
		}
	}
	return messages, nil
}

func tellOfEdit(ctx context.Context, node *rpc.Client, id int, failure error) {
	result := editResult{ID: id}
	if failure != nil {
		result.Problem = failure.Error()
	}
	if _, err := reportEdit.Do(ctx, node, result); err != nil {
		slog.Warn("the result of a fault's edit is not on record", "fault", id, "error", err)
	}
}

func askAfter(ctx context.Context, node *rpc.Client, call Call, ids []int) (decision, error) {
	if len(ids) == 0 {
		return decision{}, nil
	}
	return ask(ctx, node, applyAfter, afterWork{call, ids})
}

// ask sends a call to the node's rules, and returns once they let it go on, with the error of any rule that fails it.
// It ignores a cancelled ctx until a rule makes the call wait, so the trace shows a hit even if the client has left.
func ask[Req any](ctx context.Context, node *rpc.Client, feed rpc.Feed[Req, decision], request Req) (decision, error) {
	detached, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	var last decision
	waited := false
	for next, err := range feed.Follow(detached, node, request) {
		switch {
		case waited && ctx.Err() != nil:
			return decision{}, status.FromContextError(ctx.Err()).Err()
		case err == nil:
			last = next
		case !last.Final: // after Final, read on to the end only so that the connection can be reused
			return decision{}, fmt.Errorf("apply the faults: %w", err)
		}
		if !last.Final && !waited {
			waited = true
			defer context.AfterFunc(ctx, guard.Func(cancel))()
		}
	}
	for _, hit := range last.Applied {
		if hit.Error != "" {
			return decision{}, status.Error(errorCodes[hit.Error], hit.reason())
		}
	}
	return last, nil
}
