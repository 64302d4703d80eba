package trace

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/internal/guard"
	"crib/internal/rpc"
	"crib/lab/calls"
)

const (
	recorderQueue = 1000
	// callBlock is how many call numbers a recorder takes at a time, so that few calls wait for the node.
	callBlock = 1000
	// batchDelay lets a burst of calls finish before the server spends time on recording them.
	batchDelay = 20 * time.Millisecond
)

// Recorder runs in the process of a gRPC server. It numbers the calls and sends their events to the hub.
type Recorder struct {
	node   *rpc.Client
	flags  Flags
	queue  chan entry
	missed atomic.Int64

	mu        sync.Mutex
	next, end uint64 // the call numbers that are left of its block
}

type entry struct {
	Event
	message proto.Message
	env     []*cri.KeyValue
}

// NewRecorder returns a recorder that lasts as long as its process.
func NewRecorder(node *rpc.Client, flags Flags) *Recorder {
	r := &Recorder{node: node, flags: flags, queue: make(chan entry, recorderQueue)}
	guard.Go(r.sendQueued)
	return r
}

// NextCall returns a number for Scope.Call that no other call in the sandbox has, or 0 if the node gives none.
func (r *Recorder) NextCall() uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.next == r.end {
		first, err := reserve.Do(context.Background(), r.node, rpc.None{})
		if err != nil {
			slog.Warn("a call has no number in the trace", "error", err)
			return 0
		}
		r.next, r.end = first, first+callBlock
	}
	r.next++
	return r.next - 1
}

// Record publishes a call, a reply or a message, which must not change afterwards.
// env is that of the container that it is about, whose values are to be redacted.
//
// While someone reads the trace, the event is sent at once, which keeps the timeline in order. Otherwise Record leaves
// out the message of a read-only call, and queues the event unless it is urgent.
func (r *Recorder) Record(e Event, message proto.Message, env []*cri.KeyValue, urgent bool) {
	e.Time = time.Now()
	isWatched := r.flags.IsSet(watched)
	if !isWatched && calls.IsQuery(e.Method) && (e.Kind != Message || e.Polling) {
		message = nil
	}
	if isWatched || urgent {
		r.send([]entry{{e, message, env}})
		return
	}
	select {
	case r.queue <- entry{e, message, env}:
	default:
		r.missed.Add(1)
	}
}

func (r *Recorder) sendQueued() {
	for first := range r.queue {
		time.Sleep(batchDelay)
		batch := []entry{first}
		for range len(r.queue) {
			batch = append(batch, <-r.queue)
		}
		if missed := r.missed.Swap(0); missed > 0 {
			batch = append(batch, entry{Event: Event{Kind: Missed, Missed: int(missed)}})
		}
		r.send(batch)
	}
}

func (r *Recorder) send(batch []entry) {
	events, withSecrets := make([]Event, len(batch)), r.flags.IsSet(secrets)
	for i, entry := range batch {
		events[i] = describe(entry, withSecrets)
	}
	Publish(context.Background(), r.node, events...)
}
