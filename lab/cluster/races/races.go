// Package races has the events that change one pod, such as its deletion. Each returns once the kubelet has seen the
// change. A fault rule holds its call for as long as its event takes, so the two together make a race certain:
//
//	the kubelet   --CreateContainer--> (held) . . . . . . . . . . . . . . . . goes on -->
//	the event                            deletes the pod --> the kubelet lists it as deleted
//
// Read races.go first. The changes are in remove.go, edit.go and exit.go.
package races

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	core "k8s.io/api/core/v1"

	"crib/lab/event"
	"crib/lab/node"
	"crib/lab/supervise"
	"crib/lab/trace"
)

// seenWithin is how long an event waits for the kubelet. The call that is held may be what keeps it from looking.
const seenWithin = 3 * time.Second

// target is what an event's "of" names.
type target struct {
	*node.Node
	pod       *core.Pod // as the kubelet lists it
	container string    // a glob
	record    func(text string)
}

// A change calls record just before it takes effect. It returns a check of whether the kubelet has seen it.
type change func(target, context.Context) (supervise.Check, error)

// Handlers returns a handler for each race in event.Table.
func Handlers(running func() (*node.Node, error)) event.Handlers {
	handlers := event.Handlers{}
	for name, change := range map[event.Name]change{
		event.Delete: target.delete, event.ForceDelete: target.forceDelete, event.Recreate: target.recreate,
		event.EditImage: target.editImage, event.EditResources: target.editResources, event.EditConfig: target.editConfig,
		event.Exit: target.exit,
	} {
		handlers[name] = func(ctx context.Context, request event.Request) (event.Outcome, error) {
			n, err := running()
			if err != nil {
				return event.Outcome{}, err
			}
			return change.happen(ctx, n, request.Event)
		}
	}
	return handlers
}

func (c change) happen(ctx context.Context, n *node.Node, e event.Event) (outcome event.Outcome, _ error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	t, err := find(ctx, n, e.Of)
	if err != nil {
		return outcome, err
	}
	t.record = func(text string) {
		outcome.Text = text
		trace.Publish(ctx, n.Sandbox, trace.OfNode(ctx, string(e.Do), text))
	}
	isSeen, err := c(t, ctx)
	if err != nil {
		return outcome, err
	}
	if !await(ctx, isSeen) {
		outcome.Warnings = []string{fmt.Sprintf("the kubelet has not seen that within %v", seenWithin)}
	}
	return outcome, nil
}

func await(ctx context.Context, isSeen supervise.Check) bool {
	ctx, cancel := context.WithTimeout(ctx, seenWithin)
	defer cancel()
	return isSeen.Poll(ctx) == nil
}

// find takes the newest of the pods that match. Within a fault, it prefers those in the namespace of the call.
func find(ctx context.Context, n *node.Node, of string) (target, error) {
	name, container, hasContainer := strings.Cut(of, "/")
	if !hasContainer {
		container = "*"
	}
	pods, err := listPods(ctx, n)
	if err != nil {
		return target{}, err
	}
	pods = slices.DeleteFunc(pods, func(pod *core.Pod) bool {
		return !matches(name, pod.Name) && (!isStatic(pod) || !matches(name+"-"+n.Name(), pod.Name))
	})
	if len(pods) == 0 {
		return target{}, nothing("the kubelet has no pod %q", name)
	}
	slices.SortFunc(pods, func(a, b *core.Pod) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	namespace := trace.ScopeOf(ctx).Namespace
	i := slices.IndexFunc(pods, func(pod *core.Pod) bool { return pod.Namespace == namespace })
	return target{Node: n, pod: pods[max(i, 0)], container: container}, nil
}

func listPods(ctx context.Context, n *node.Node) ([]*core.Pod, error) {
	items, err := n.Pods(ctx)
	pods := make([]*core.Pod, len(items))
	for i, item := range items {
		_ = json.Unmarshal(item, &pods[i]) // the kubelet wrote it
	}
	return pods, err
}

// listed returns the check that the kubelet's pod of the target's name, or nil if it has none, is as wanted.
func (t target) listed(isWanted func(*core.Pod) bool) supervise.Check {
	return func(ctx context.Context) bool {
		pods, err := listPods(ctx, t.Node)
		for _, pod := range pods {
			if pod.Name == t.pod.Name && pod.Namespace == t.pod.Namespace {
				return isWanted(pod)
			}
		}
		return err == nil && isWanted(nil)
	}
}

// apiPath returns the path of a kind of object in the pod's namespace, or of one of them.
func (t target) apiPath(parts ...string) string {
	return path.Join("/api/v1/namespaces", t.pod.Namespace, path.Join(parts...))
}

func matches(pattern, name string) bool {
	matched, _ := path.Match(pattern, name) // the event has checked it
	return matched
}

func nothing(format string, args ...any) error {
	return fmt.Errorf("%w: %s", event.ErrNothingToChange, fmt.Sprintf(format, args...))
}
