package fault

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/internal/rpc"
	"crib/lab/event"
	"crib/lab/trace"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler)) // outside a sandbox, there is no folder for activeFlag
	m.Run()
}

// testNode is the rules behind a real socket. The test plays the server, and the machine that acts.
type testNode struct {
	t      *testing.T
	client *rpc.Client
	begun  chan event.Name // gets each action, which then lasts until finish gets its result
	finish chan error
}

// The pids at the two ends of a call.
var (
	fromKubelet = Call{Kubelet: 10, Server: 2}
	fromCrictl  = Call{Server: 2}
	toPlugin    = Call{Kubelet: 10}
)

// startNode takes rules as in a file, without their braces.
func startNode(t *testing.T, rules ...string) *testNode {
	socket := filepath.Join(t.TempDir(), "s")
	listener, err := net.Listen("unix", socket)
	check(t, err)
	n := &testNode{t, rpc.NewClient(socket), make(chan event.Name, 1), make(chan error)}
	mux := http.NewServeMux()
	NewRules(new(trace.Hub), n.act).Handle(mux)
	server := &http.Server{Handler: mux}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
	for _, rule := range rules {
		_, err := Add.Do(t.Context(), n.client, readRule(t, rule))
		check(t, err)
	}
	return n
}

func readRule(t *testing.T, keys string) Rule {
	t.Helper()
	rules, err := Read(strings.NewReader(head + "- {" + keys + "}"))
	check(t, err)
	return rules[0]
}

func (n *testNode) act(_ context.Context, e event.Event) error {
	n.begun <- e.Do
	select {
	case err := <-n.finish:
		return err
	case <-n.t.Context().Done():
		return nil
	}
}

// call makes a call whose work only gives the reply.
func (n *testNode) call(method string, reply proto.Message) (proto.Message, error) {
	work := func(context.Context, bool) (proto.Message, error) { return reply, nil }
	return Inject(trace.Scope{Method: method}.With(n.t.Context()), n.client, fromKubelet, work)
}

// works reports whether a call gets to its work. It waits for as long as the call does.
func (n *testNode) works(ctx context.Context, method string, call Call) (worked bool) {
	_, _ = Inject(trace.Scope{Method: method}.With(ctx), n.client, call, func(context.Context, bool) (proto.Message, error) {
		worked = true
		return new(cri.VersionResponse), nil
	})
	return worked
}

func (n *testNode) worksInBackground(ctx context.Context, method string, call Call) <-chan bool {
	worked := make(chan bool, 1)
	go func() { worked <- n.works(ctx, method, call) }()
	return worked
}

// passes reports whether a call gets to its work without a wait. Its caller has left, which ends a wait and nothing else.
func (n *testNode) passes(call Call) bool {
	ctx, cancel := context.WithCancel(n.t.Context())
	cancel()
	return n.works(ctx, "Version", call)
}

func (n *testNode) wait(hits int, timeout time.Duration, refs ...Ref) error {
	_, err := Wait.Do(n.t.Context(), n.client, WaitRequest{refs, hits, timeout})
	return err
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want an error with %q", err, part)
	}
}
