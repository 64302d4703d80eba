package trace

import (
	"context"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"crib/internal/lazy"
	"crib/internal/rpc"
)

// With returns a context that carries the scope, even across an RPC to the node.
func (s Scope) With(ctx context.Context) context.Context {
	metadata, _ := json.Marshal(s) // cannot fail: it has only strings and a number
	return rpc.WithMetadata(ctx, metadata)
}

// ScopeOf returns the scope in ctx, or a zero one.
func ScopeOf(ctx context.Context) (s Scope) {
	_ = json.Unmarshal(rpc.Metadata(ctx), &s)
	return s
}

// IsPod reports whether pattern is a glob for the pod's NAME or NAMESPACE/NAME, or the start of its id.
func (s Scope) IsPod(pattern string) bool {
	return matches(pattern, s.PodName, s.Pod) || s.Namespace != "" && matches(pattern, s.Namespace+"/"+s.PodName, "")
}

// IsContainer is IsPod for the container.
func (s Scope) IsContainer(pattern string) bool {
	return matches(pattern, s.ContainerName, s.Container)
}

// IsGlob reports whether a pattern can match more than one name.
func IsGlob(pattern string) bool { return strings.ContainsAny(pattern, "*?[") }

// minPrefix keeps a short name such as "db" from matching ids by chance.
const minPrefix = 6

func matches(pattern, name, id string) bool {
	matched, _ := path.Match(pattern, name)
	return name != "" && matched || len(pattern) >= minPrefix && strings.HasPrefix(id, pattern)
}

// Filter selects events. An event must match one pattern of each list that is not empty.
type Filter struct {
	Nodes, Pods, Containers, Methods []string
}

// Matches reports whether a reader with this filter sees the event.
func (f Filter) Matches(e *Event) bool {
	anyOf := func(patterns []string, match func(string) bool) bool {
		return len(patterns) == 0 || slices.ContainsFunc(patterns, match)
	}
	ofSandbox := e.Kind == Missed ||
		e.Kind == Process && slices.Contains([]string{SandboxStopped, Jumped, Arrived}, e.Action)
	if !ofSandbox && !anyOf(f.Nodes, func(pattern string) bool { return matches(pattern, e.Node, "") }) {
		return false
	}
	aboutAll := e.Kind == Missed || e.Kind == Node ||
		e.Kind == Process && (len(f.Methods) == 0 || e.Action == SandboxStopped)
	return aboutAll || anyOf(f.Pods, e.IsPod) && anyOf(f.Containers, e.IsContainer) &&
		anyOf(f.Methods, func(pattern string) bool { return matches(pattern, e.Method, "") })
}

// RandomEnding matches what Kubernetes adds to a generateName, which differs from run to run.
var RandomEnding = lazy.Regexp(`-[bcdfghjklmnpqrstvwxz2456789]{5}$`)
