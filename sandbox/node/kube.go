package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"crib/internal/thread"
	"crib/sandbox/api"
	"crib/sandbox/launch"
	"crib/sandbox/layout"
	"crib/sandbox/pod"
	"crib/sandbox/process/proctable"
	"crib/sandbox/process/reaper"
)

// kube is the little that the node knows of Kubernetes: one more child, and some mounts.
type kube struct {
	mu      sync.Mutex
	process *reaper.Child
	swept   chan struct{} // closed once all that process started has gone too
	bound   map[string]bool
}

// startKube starts the kube role in the node network, unless it runs.
func (n *node) startKube(context.Context, api.None) (api.None, error) {
	k := &n.kube
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.process != nil {
		if !k.process.Exited() {
			return api.None{}, nil
		}
		<-k.swept
	}
	return api.None{}, thread.Disposable(func() error {
		if err := pod.Join(layout.NodeNetwork, unix.CLONE_NEWNET); err != nil {
			return err
		}
		process, err := startRole(n.runtime.Binary, launch.KubeName, n.config.Layout)
		if err != nil {
			return err
		}
		swept := make(chan struct{})
		k.process, k.swept = process, swept
		go func() {
			process.Wait()
			proctable.KillAll(proctable.InSession(process.PID))
			close(swept)
		}()
		return nil
	})
}

// stopKube kills the role, and so everything that it started.
func (n *node) stopKube(context.Context, api.None) (api.None, error) {
	k := &n.kube
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.process != nil {
		k.process.Signal(unix.SIGKILL)
		<-k.swept
	}
	return api.None{}, nil
}

func (n *node) bind(_ context.Context, b api.Folder) (api.None, error) {
	k := &n.kube
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.bound[b.Target] {
		return api.None{}, nil
	}
	if info, err := os.Lstat(b.Target); err == nil && info.Mode().Type() == fs.ModeSymlink {
		_ = os.Remove(b.Target) // copy-up's link to the host's own
	}
	if err := errors.Join(
		os.MkdirAll(b.Target, 0o755),
		unix.Mount(b.Source, b.Target, "", unix.MS_BIND, ""),
		// Shared, but with a group of its own, or each mount below would appear at the source too.
		unix.Mount("", b.Target, "", unix.MS_PRIVATE, ""),
		unix.Mount("", b.Target, "", unix.MS_SHARED, ""),
	); err != nil {
		return api.None{}, fmt.Errorf("bind %s to %s: %w", b.Source, b.Target, err)
	}
	k.bound[b.Target] = true
	return api.None{}, nil
}

func (n *node) publish(p api.Publication) (io.Closer, error) {
	listener, err := n.network.Publish(p.Listen, netip.AddrPortFrom(n.network.Addresses().Node, p.NodePort), p.Protocol)
	return listener, pod.NetworkErrors.Sort(err)
}
