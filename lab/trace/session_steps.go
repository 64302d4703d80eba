package trace

import (
	"context"
	"fmt"
	"net"
	"sync/atomic"

	"crib/stream"
)

// tracedRuntime is a stream.Runtime that publishes a Step event for what a session asks of it.
type tracedRuntime struct {
	runtime stream.Runtime
	hub     *Hub
	scope   Scope
	dialled atomic.Bool
}

// Runtime wraps the runtime for the session of a call.
func (h *Hub) Runtime(scope Scope, runtime stream.Runtime) stream.Runtime {
	return &tracedRuntime{runtime: runtime, hub: h, scope: scope}
}

func (s *tracedRuntime) toContainer(action, text string) {
	s.hub.Publish(Event{Kind: Step, From: Streams, To: Container, Scope: s.scope, Action: action, Text: text})
}

func (s *tracedRuntime) fromContainer(e Event) {
	e.Kind, e.From, e.To, e.Scope = Step, Container, Streams, s.scope
	s.hub.Publish(e)
}

func (s *tracedRuntime) Exec(ctx context.Context, id string, command []string, stdio stream.Stdio) (int, error) {
	s.toContainer(ExecStarted, "starting the process")
	code, err := s.runtime.Exec(ctx, id, command, stdio)
	if err != nil {
		s.fromContainer(Event{Action: ExecExited, Text: "exec ended: " + truncate(err.Error()), Failed: true})
	} else {
		s.fromContainer(Event{
			Action: ExecExited, Text: fmt.Sprint("exit seen: code ", code), ExitCode: &code, Failed: code != 0,
		})
	}
	return code, err
}

func (s *tracedRuntime) Attach(ctx context.Context, id string, stdio stream.Stdio) error {
	s.toContainer(Attached, "attaching")
	err := s.runtime.Attach(ctx, id, stdio)
	if err != nil {
		s.fromContainer(Event{Action: Detached, Text: "detached: " + truncate(err.Error())})
	} else {
		s.fromContainer(Event{Action: Detached, Text: "detached"})
	}
	return err
}

func (s *tracedRuntime) Dial(ctx context.Context, id string, port uint16) (*net.TCPConn, error) {
	conn, err := s.runtime.Dial(ctx, id, port)
	dialledBefore := s.dialled.Swap(true)
	switch {
	case dialledBefore && !s.hub.Watching():
		// Keep only the first dial, or a busy port-forward would evict the calls from the hub's ring.
	case err != nil:
		s.fromContainer(Event{Action: Dialled, Text: fmt.Sprintf("could not dial port %d: %v", port, err), Failed: true})
	default:
		s.toContainer(Dialled, fmt.Sprint("dialled port ", port))
	}
	return conn, err
}
