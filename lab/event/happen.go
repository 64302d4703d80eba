package event

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"crib/internal/cause"
	"crib/internal/guard"
	"crib/internal/rpc"
	"crib/lab/nodes"
	"crib/sandbox/layout"
)

// happen is the RPC for all events. Each role serves it for the events whose Row names that role.
const happen rpc.Call[Request, Outcome] = "Happen"

// DefaultTimeout applies if Request.Timeout is zero.
const DefaultTimeout = 2 * time.Minute

// ErrNothingToChange is the error of a race that does not apply, as when its pod has gone already.
var ErrNothingToChange = errors.New("there is nothing to change")

// Request asks for an event.
type Request struct {
	Event
	// Timeout is how long a program that the event starts may take to answer.
	Timeout time.Duration
}

// Outcome is what to tell the user who asked.
type Outcome struct {
	Text     string
	Warnings []string
	// NoKubelet says that the node has rebooted, but has no kubelet.
	NoKubelet bool
}

// Says returns an Outcome that is only text.
func Says(format string, args ...any) Outcome { return Outcome{Text: fmt.Sprintf(format, args...)} }

// Happen makes an event happen to a sandbox's node. After a reboot, it returns when the kubelet answers again. For any
// other event it does not wait out DownFor.
func Happen(ctx context.Context, l layout.Layout, request Request) (Outcome, error) {
	l, err := nodes.Find(l, request.Node)
	if err != nil {
		return Outcome{}, err
	}
	client, err := request.Do.Row().Role.Connect(ctx, l)
	if err != nil {
		return Outcome{}, err
	}
	defer client.Close()
	return happen.Do(ctx, client, request)
}

// Handler carries an event out. It must add that to the trace before it has any effect.
type Handler func(context.Context, Request) (Outcome, error)

// Handlers are those of one role.
type Handlers map[Name]Handler

// Handle serves Happen.
func (h Handlers) Handle(mux *http.ServeMux) { happen.Handle(mux, h.happen) }

func (h Handlers) happen(ctx context.Context, request Request) (Outcome, error) {
	handler := h[request.Do]
	if handler == nil {
		return Outcome{}, cause.Unsupported.Errorf(
			`the sandbox runs another release of crib, which has no event %q; run "crib down" and "crib up"`, request.Do)
	}
	if err := request.Check(); err != nil {
		return Outcome{}, cause.Invalid.Wrap(err)
	}
	request.Timeout = cmp.Or(request.Timeout, DefaultTimeout)
	outcome, err := handler(ctx, request)
	if undo := request.Do.Row().Undo; err == nil && undo != "" && request.DownFor > 0 {
		outcome.Text += fmt.Sprintf("\n%s follows in %v.", undo, request.DownFor)
		time.AfterFunc(time.Duration(request.DownFor), guard.Func(func() {
			request.Do, request.DownFor = undo, 0
			if _, err := h[undo](context.WithoutCancel(ctx), request); err != nil {
				slog.Error("cannot end an event", "by", undo, "error", err)
			}
		}))
	}
	return outcome, err
}
