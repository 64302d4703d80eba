package tap

import (
	"cmp"
	"context"
	"log/slog"
	"path"

	"crib/internal/cause"
	"crib/internal/rpc"
	"crib/lab/calls"
	"crib/lab/fault"
	"crib/lab/nodes"
	"crib/lab/runtimes"
	"crib/lab/trace"
	"crib/sandbox/api"
	"crib/stream"
)

// nodesOf implements fault.Rules.Resolve.
func (t *nodeTap) nodesOf(ctx context.Context, rule fault.Rule) (pattern string, _ error) {
	if calls.IsRequest(rule.Method) && !t.hub.Flags.IsSet(TracesAPI) {
		return "", cause.WrongState.Errorf(`%s: the kubelet's requests do not pass through crib; `+
			`start a cluster with "crib kube up --trace-api"`, rule.Method)
	}
	pattern = rule.Node
	if !trace.IsGlob(pattern) {
		l, err := nodes.Find(t.layout, pattern)
		if err != nil {
			return "", err
		}
		pattern = cmp.Or(l.Node, t.hub.Node)
	}
	if !rule.OnSession() {
		return pattern, nil
	}
	for _, l := range append(t.layout.AllAdded(), t.layout) {
		if isMeant, _ := path.Match(pattern, cmp.Or(l.Node, t.hub.Node)); !isMeant {
			continue
		}
		node := rpc.NewClient(l.NodeSocket())
		info, _ := api.Info.Do(ctx, node, rpc.None{}) // one that is down has no sessions
		node.Close()
		if err := runtimes.Of(info.Options).Refuse("a fault with refuse, throttle or cut-after"); err != nil {
			return "", err
		}
	}
	return pattern, nil
}

// interfere asks the fault rules about a session.
func (t *nodeTap) interfere(scope trace.Scope, transport string) stream.Interference {
	if t.first == nil {
		return t.faults.ForSession(scope, transport)
	}
	t.hub.Flush() // so that a hit comes after the session's offer
	interference, err := fault.AskForSession.Do(scope.With(context.Background()), t.first, transport)
	if err != nil {
		slog.Warn("a session has passed the fault rules by", "error", err)
	}
	return interference
}
