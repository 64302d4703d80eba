package node

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"crib/internal/fdpass"
	"crib/internal/guard"
	"crib/internal/rpc"
	"crib/sandbox/launch"
	"crib/sandbox/layout"
	"crib/sandbox/process/proctable"
	"crib/sandbox/process/reaper"
	"crib/sandbox/process/sealed"
)

const roleTimeout = 2 * time.Minute

// spawnRole runs crib again in another role, and returns once that listens. launch.Serve is the other half.
func spawnRole(binary sealed.Binary, name string, l layout.Layout) (*reaper.Child, error) {
	socket, theirs, err := fdpass.Pair()
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	stdio := [3]*os.File{os.Stdin, os.Stdout, os.Stderr}
	child, err := binary.Start(name, stdio, syscall.ProcAttr{Env: os.Environ()}, theirs.Fd())
	theirs.Close()
	if err != nil {
		return nil, err
	}
	// The caller holds a lock, and a container in the node's PID namespace can stop the child.
	_ = socket.SetDeadline(time.Now().Add(roleTimeout)) // a socket always takes a deadline
	err = json.NewEncoder(socket).Encode(l)
	if err == nil {
		err = launch.AwaitReport(socket)
	}
	if err != nil {
		child.Signal(syscall.SIGKILL)
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	return child, nil
}

// roles are those that a command has asked for, by name. They run in the node network.
// Unlike the server, they are not restarted.
type roles struct {
	mu     sync.Mutex
	byName map[string]role
}

type role struct {
	process *reaper.Child
	gone    chan struct{} // closed once the process, and all that it started, has ended
}

func (n *node) startRole(_ context.Context, name string) (rpc.None, error) {
	n.roles.mu.Lock()
	defer n.roles.mu.Unlock()
	if old, ok := n.roles.byName[name]; ok {
		if !old.process.Exited() {
			return rpc.None{}, nil
		}
		<-old.gone
	}
	r := role{gone: make(chan struct{})}
	err := inNodeNetwork(func() (err error) {
		r.process, err = spawnRole(n.runtime.Binary, name, n.config.Layout)
		return err
	})
	if err != nil {
		return rpc.None{}, err
	}
	n.roles.byName[name] = r
	guard.Go(func() {
		defer close(r.gone)
		r.process.Wait()
		proctable.KillAll(proctable.InSession(r.process.PID))
	})
	return rpc.None{}, nil
}

func (n *node) stopRole(_ context.Context, name string) (rpc.None, error) {
	n.roles.mu.Lock()
	defer n.roles.mu.Unlock()
	if r, ok := n.roles.byName[name]; ok {
		r.process.Signal(syscall.SIGKILL)
		<-r.gone
	}
	return rpc.None{}, nil
}
