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

// idleRole is crib, run again in another role, which waits to be activated. launch.Serve is the other half.
type idleRole struct {
	name   string
	child  *reaper.Child
	socket *os.File
}

func forkRole(binary sealed.Binary, name string) (*idleRole, error) {
	socket, theirs, err := fdpass.Pair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	stdio := [3]*os.File{os.Stdin, os.Stdout, os.Stderr}
	child, err := binary.Start(name, stdio, syscall.ProcAttr{Env: os.Environ()}, theirs.Fd())
	if err != nil {
		socket.Close()
		return nil, err
	}
	return &idleRole{name, child, socket}, nil
}

// activate returns once the role listens.
func (r *idleRole) activate(l layout.Layout) (*reaper.Child, error) {
	defer r.socket.Close()
	// The caller holds a lock, and a container in the node's PID namespace can stop the child.
	_ = r.socket.SetDeadline(time.Now().Add(roleTimeout)) // a socket always takes a deadline
	err := json.NewEncoder(r.socket).Encode(l)
	if err == nil {
		err = launch.AwaitReport(r.socket)
	}
	if err != nil {
		r.child.Signal(syscall.SIGKILL)
		return nil, fmt.Errorf("start %s: %w", r.name, err)
	}
	return r.child, nil
}

func spawnRole(binary sealed.Binary, name string, l layout.Layout) (*reaper.Child, error) {
	role, err := forkRole(binary, name)
	if err != nil {
		return nil, err
	}
	return role.activate(l)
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
