package trace

import (
	"context"
	"fmt"
	"net"
	"sync/atomic"

	"crib/stream"
)

// steps is a stream.Runtime that publishes what a session has it do.
type steps struct {
	runtime stream.Runtime
	hub     *Hub
	scope   Scope
	dialled atomic.Bool
}

// Runtime wraps the runtime for the session of a call.
func (h *Hub) Runtime(scope Scope, runtime stream.Runtime) stream.Runtime {
	return &steps{runtime: runtime, hub: h, scope: scope}
}

func (s *steps) did(text string) {
	s.hub.Publish(Event{Kind: Step, From: Streams, To: Container, Scope: s.scope, Text: text})
}

func (s *steps) saw(text string) {
	s.hub.Publish(Event{Kind: Step, From: Container, To: Streams, Scope: s.scope, Text: text})
}

func (s *steps) Exec(ctx context.Context, id string, command []string, stdio stream.Stdio) (int, error) {
	s.did("starting the process")
	code, err := s.runtime.Exec(ctx, id, command, stdio)
	if err != nil {
		s.saw("exec ended: " + shorten(err.Error()))
	} else {
		s.saw(fmt.Sprint("exit seen: code ", code))
	}
	return code, err
}

func (s *steps) Attach(ctx context.Context, id string, stdio stream.Stdio) error {
	s.did("attaching")
	err := s.runtime.Attach(ctx, id, stdio)
	if err != nil {
		s.saw("detached: " + shorten(err.Error()))
	} else {
		s.saw("detached")
	}
	return err
}

func (s *steps) Dial(ctx context.Context, id string, port uint16) (*net.TCPConn, error) {
	conn, err := s.runtime.Dial(ctx, id, port)
	switch {
	case s.dialled.Swap(true) && !s.hub.Watching(): // a busy port-forward would push the calls out of the ring
	case err != nil:
		s.saw(fmt.Sprintf("could not dial port %d: %v", port, err))
	default:
		s.did(fmt.Sprint("dialled port ", port))
	}
	return conn, err
}
