package trace

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"crib/internal/guard"
	"crib/internal/rpc"
	"crib/lab/tap/methods"
)

const (
	recorderQueue = 1000
	// batchDelay lets a burst of calls finish before the server spends time on recording them.
	batchDelay = 20 * time.Millisecond
)

// Recorder runs in the CRI server. It numbers the calls and sends their events to the hub.
type Recorder struct {
	node     *rpc.Client
	lastCall atomic.Uint64
	queue    chan entry
	missed   atomic.Int64
}

type entry struct {
	Event
	message proto.Message
}

// NewRecorder returns a recorder whose call numbers continue from those of any earlier server.
func NewRecorder(ctx context.Context, node *rpc.Client) (*Recorder, error) {
	first, err := firstCall.Do(ctx, node, rpc.None{})
	r := &Recorder{node: node, queue: make(chan entry, recorderQueue)}
	r.lastCall.Store(first - 1)
	guard.Go(r.sendQueued)
	return r, err
}

// NextCall returns a new number for Scope.Call.
func (r *Recorder) NextCall() uint64 { return r.lastCall.Add(1) }

// Record publishes a call or a reply. The message must not change afterwards.
//
// While someone watches, it does so at once, which keeps the timeline in order.
// Otherwise it queues the event, and leaves out the message of a read-only call.
func (r *Recorder) Record(e Event, message proto.Message) {
	e.Time = time.Now()
	if watched.IsSet() {
		r.send([]entry{{e, message}})
		return
	}
	if methods.IsQuery(e.Method) {
		message = nil
	}
	select {
	case r.queue <- entry{e, message}:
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
	events, withSecrets := make([]Event, len(batch)), secrets.IsSet()
	for i, entry := range batch {
		events[i] = describe(entry.Event, entry.message, withSecrets)
	}
	if _, err := record.Do(context.Background(), r.node, events); err != nil {
		slog.Warn("some calls are missing from the trace", "error", err)
	}
}
