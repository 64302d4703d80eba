package stream

import (
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	"crib/internal/guard"
)

// kind is what a session does. It is also the first part of the URL's path.
type kind string

const (
	kindExec        kind = "exec"
	kindAttach      kind = "attach"
	kindPortForward kind = "portforward"
)

// request is what an RPC asked for. The URL carries only a token for it.
type request struct {
	Hooks
	kind    kind
	target  string // the container, or the pod of a port-forward
	command []string
	streams Streams
	ports   []uint16
}

// tokens holds the requests whose clients have not connected yet.
type tokens struct {
	mu      sync.Mutex
	pending map[string]pendingRequest
}

type pendingRequest struct {
	request
	expiry *time.Timer
}

func (t *tokens) issue(req request, lifetime time.Duration) (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.pending) >= maxPendingTokens {
		return "", fmt.Errorf("%s %s: %w (the limit is %d, and each expires after %v)",
			req.kind, req.target, ErrTooManyPending, maxPendingTokens, lifetime)
	}
	token := rand.Text()
	expiry := time.AfterFunc(lifetime, guard.Func(func() { t.consume(token) }))
	t.pending[token] = pendingRequest{req, expiry}
	return token, nil
}

func (t *tokens) find(token string) (request, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	p, ok := t.pending[token]
	return p.request, ok
}

// consume removes a token. Of several callers with the same token, exactly one gets true.
func (t *tokens) consume(token string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	p, ok := t.pending[token]
	if ok {
		p.expiry.Stop()
		delete(t.pending, token)
	}
	return ok
}
