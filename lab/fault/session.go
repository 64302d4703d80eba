package fault

import (
	"crib/internal/rpc"
	"crib/lab/trace"
	"crib/stream"
)

// AskForSession is ForSession for an added node. The scope is in its context.
const AskForSession rpc.Call[string, stream.Interference] = "FaultSession"

// ForSession says what to do to a session whose client asks for transport: spdy or websocket.
func (r *Rules) ForSession(scope trace.Scope, transport string) (combined stream.Interference) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.entries {
		if e.Refuse == transport && e.OnSession() && e.tryHit(scope) {
			r.publish(trace.Streams, scope, e, e.String())
			r.reachLocked(e, hitBegun)
			return stream.Interference{Refuse: e.reason()}
		}
	}
	for _, e := range r.entries {
		if e.Refuse == "" && e.OnSession() && e.tryHit(scope) {
			r.publish(trace.Streams, scope, e, e.String())
			r.reachLocked(e, hitBegun)
			combined.BytesPerSecond = minLimit(combined.BytesPerSecond, e.Throttle)
			combined.CutAfter = minLimit(combined.CutAfter, e.CutAfter)
		}
	}
	return combined
}

// minLimit returns the lower of two limits, where 0 means no limit.
func minLimit(a, b int64) int64 {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}
