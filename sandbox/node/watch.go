package node

import (
	"context"
	"iter"
	"sync"

	"crib/internal/rpc"
	"crib/sandbox/api"
)

// watchers queues changes for each server that is listening. A container changes
// twice at most, and a pod once, so the queues need no limit.
type watchers struct {
	mu     sync.Mutex
	queues map[chan struct{}]api.Update // by the channel that wakes the watcher
}

func (w *watchers) notify(change api.Update) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for wake, queue := range w.queues {
		queue.Containers = append(queue.Containers, change.Containers...)
		queue.StoppedPods = append(queue.StoppedPods, change.StoppedPods...)
		w.queues[wake] = queue
		select {
		case wake <- struct{}{}:
		default:
		}
	}
}

// take empties a watcher's queue, and makes the queue if it is new.
func (w *watchers) take(wake chan struct{}) api.Update {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.queues == nil {
		w.queues = map[chan struct{}]api.Update{}
	}
	queue := w.queues[wake]
	w.queues[wake] = api.Update{}
	return queue
}

func (w *watchers) remove(wake chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.queues, wake)
}

func (n *node) watch(ctx context.Context, _ rpc.None) iter.Seq[api.Update] {
	return func(yield func(api.Update) bool) {
		// Make the queue before taking the snapshot. A change between the two is then sent twice, not lost.
		wake := make(chan struct{}, 1)
		n.watchers.take(wake)
		defer n.watchers.remove(wake)
		update := n.snapshot()
		for yield(update) {
			select {
			case <-wake:
				update = n.watchers.take(wake)
			case <-ctx.Done():
				return
			}
		}
	}
}

func (n *node) snapshot() (all api.Update) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, p := range n.pods {
		if !p.IsForeign {
			all.Pods = append(all.Pods, p.Pod)
		}
	}
	for _, c := range n.containers {
		all.Containers = append(all.Containers, c.Status())
	}
	return all
}
