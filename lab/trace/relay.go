package trace

import (
	"context"
	"sync"

	"crib/internal/guard"
	"crib/internal/rpc"
)

// relay passes the events of an added node to the first node's hub, in their order.
type relay struct {
	first   *rpc.Client
	sending sync.Mutex
	queued  reader // guarded by Hub.mu
}

// RelayTo makes this the hub of an added node, which keeps nothing and has no readers. It comes before the first event.
func (h *Hub) RelayTo(first *rpc.Client) {
	h.relay = &relay{first: first, queued: reader{wake: make(chan struct{}, 1)}}
	guard.Go(func() {
		for range h.relay.queued.wake {
			h.Flush()
		}
	})
}

// Flush returns once the first node has every event so far.
func (h *Hub) Flush() {
	if h.relay == nil {
		return
	}
	h.relay.sending.Lock()
	defer h.relay.sending.Unlock()
	if events := h.drain(&h.relay.queued); len(events) > 0 {
		Publish(context.Background(), h.relay.first, events...)
	}
}
