package machine

import (
	"context"
	"fmt"
	"os"
	"sync"
	"syscall"

	"crib/internal/rpc"
	"crib/lab/clock"
	"crib/lab/trace"
	"crib/sandbox/api"
)

// RunKubelet runs a kubelet on the three files that come with the call, and returns when it exits.
// If the machine itself ends the kubelet, as in a reboot, the call goes on with the next one.
const RunKubelet rpc.FileCall[api.Command, Exit] = "RunKubelet"

// kubelet is the machine's one kubelet, across its restarts.
type kubelet struct {
	node    *rpc.Client
	clock   clock.Clock
	prepare func() (env []string, err error)
	turn    sync.Mutex // held by the call of RunKubelet that is being served

	mu       sync.Mutex
	process  *process      // the latest, which may have exited
	holds    int           // no kubelet starts while there is one
	released chan struct{} // gets a value when a hold ends
	wanted   bool          // see KubeletState
	failure  string
}

func newKubelet(node *rpc.Client, c clock.Clock, prepare func() ([]string, error)) *kubelet {
	return &kubelet{node: node, clock: c, prepare: prepare, released: make(chan struct{}, 1)}
}

func (k *kubelet) run(
	ctx context.Context, command api.Command, fds []int, signals <-chan syscall.Signal,
) (Exit, error) {
	var stdio []*os.File
	for _, fd := range fds {
		file := os.NewFile(uintptr(fd), "stdio")
		defer file.Close()
		stdio = append(stdio, file)
	}
	k.turn.Lock() // the kubelet of a caller that was killed may not be gone yet
	defer k.turn.Unlock()
	k.setWanted(true)
	defer k.setWanted(false)
	for {
		p, err := k.startUnlessHeld(command, stdio)
		if err != nil {
			k.setFailure(err.Error())
			return Exit{}, err
		}
		if p != nil {
			signaled := k.watch(ctx, p, signals)
			if signaled {
				return p.exit, nil
			}
			if !p.replace.Load() {
				k.setFailure(p.exit.Text)
				return p.exit, nil
			}
			continue
		}
		select {
		case <-k.released:
		case sig := <-signals:
			return killedBy(sig), nil
		case <-ctx.Done():
			return Exit{}, ctx.Err()
		}
	}
}

// watch is p.wait, with the start and the end in the trace.
func (k *kubelet) watch(ctx context.Context, p *process, signals <-chan syscall.Signal) (signaled bool) {
	trace.Publish(ctx, k.node, trace.Event{
		Kind: trace.Process, Action: trace.KubeletStarted, Text: fmt.Sprint("the kubelet has started: pid ", p.pid),
	})
	signaled = p.wait(ctx, signals)
	died := !signaled && !p.replace.Load()
	text := "the kubelet was stopped: "
	if died {
		text = "the kubelet has died: "
	}
	trace.Publish(ctx, k.node, trace.Event{
		Kind: trace.Process, Action: trace.KubeletEnded, Text: text + p.exit.Text, ExitCode: &p.exit.Code, Failed: died,
	})
	return signaled
}

func (k *kubelet) setWanted(wanted bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.wanted = wanted
}

func (k *kubelet) setFailure(failure string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.failure = failure
}

// startUnlessHeld returns nil while there is a hold.
func (k *kubelet) startUnlessHeld(command api.Command, stdio []*os.File) (*process, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.holds > 0 {
		return nil, nil
	}
	p, err := startProcess(command, stdio, k.clock, k.prepare)
	if err != nil {
		return nil, err
	}
	k.process = p
	return p, nil
}

// killAndHold returns once no kubelet runs. The next one starts after release.
func (k *kubelet) killAndHold() (release func()) { return k.hold((*process).killForReplacement) }

// freezeAndHold stops the kubelet where it is, with its connections open. The caller must go on to kill it.
func (k *kubelet) freezeAndHold() (release func()) { return k.hold((*process).freeze) }

func (k *kubelet) hold(stop func(*process)) (release func()) {
	k.mu.Lock()
	k.holds++
	p := k.process
	k.mu.Unlock()
	if p != nil {
		stop(p)
	}
	return sync.OnceFunc(func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.holds--
		k.failure = ""
		select {
		case k.released <- struct{}{}:
		default: // run has yet to take the last one
		}
	})
}
