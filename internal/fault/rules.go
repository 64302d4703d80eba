// Package fault makes CRI calls and streams fail on purpose.
package fault

import (
	"net/http"

	"crib/internal/trace"
	"crib/stream"
)

// Rules are a sandbox's faults. They are in the node, so they outlive the server.
type Rules struct{ trace *trace.Hub }

// NewRules marks each fault that takes effect in the trace.
func NewRules(hub *trace.Hub) *Rules { return &Rules{trace: hub} }

// Handle serves the calls of the commands and of the server.
func (r *Rules) Handle(*http.ServeMux) {}

// ForSession says what to do to a session whose client asks for transport: spdy or websocket.
func (r *Rules) ForSession(trace.Scope, string) stream.Interference { return stream.Interference{} }
