// Package pod makes the namespaces that a pod's containers share.
//
// Other runtimes keep them alive with a pause process. A bind mount of
// /proc/PID/ns/NAME does the same, and gives containers a path to join.
//
// Read pod.go first. holder.go has the one exception, a shared PID namespace.
package pod

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"crib/internal/cause"
	"crib/internal/thread"
	"crib/net/nodenet"
	"crib/sandbox/api"
	"crib/sandbox/layout"
	"crib/sandbox/process/reaper"
)

// Pod owns its namespaces and its link to the node network.
type Pod struct {
	api.Pod
	// IsForeign says that it is another runtime's, and has only a link from this one. The server never hears of it.
	IsForeign bool

	name string
	dir  string
	link *nodenet.Link // nil if the pod uses the node's network

	mu      sync.Mutex
	holder  *reaper.Child // nil until HoldPID
	stopped bool
}

// Run makes a pod. If it fails, it leaves nothing behind.
func Run(spec api.PodSpec, network *nodenet.Network) (*Pod, error) {
	dir := filepath.Join(layout.Scratch, "pods", spec.ID)
	p := &Pod{name: spec.Name, dir: dir, Pod: api.Pod{
		ID: spec.ID, Network: layout.NodeNetwork, SharedMemory: "/dev/shm", PID: filepath.Join(dir, "pid"),
	}}
	if err := p.build(spec, network); err != nil {
		undoErr := p.Stop()
		return nil, errors.Join(err, undoErr)
	}
	return p, nil
}

func (p *Pod) build(spec api.PodSpec, network *nodenet.Network) error {
	if spec.Network != "" {
		p.IsForeign, p.Network = true, spec.Network
		return p.connect(spec.Ports, network)
	}
	if err := os.MkdirAll(p.dir, 0o700); err != nil {
		return err
	}
	// One tmpfs holds /dev/shm and the namespaces' bind mounts, so that one unmount releases them all.
	// It allows exec: containerd mounts its own noexec, but runc and crun clear that when they bind it.
	if err := unix.Mount("shm", p.dir, "tmpfs", 0, "size=64m,mode=700"); err != nil {
		return fmt.Errorf("mount a tmpfs on %s: %w", p.dir, err)
	}
	if err := thread.Pooled(func() error { return p.makeNamespaces(spec) }); err != nil {
		return err
	}
	if !spec.NodeNetwork {
		if err := p.connect(spec.Ports, network); err != nil {
			return err
		}
	}
	return p.setSysctls(spec.Sysctls) // last, since a sysctl may refer to the link's eth0
}

func (p *Pod) connect(ports []api.Port, network *nodenet.Network) (err error) {
	var published []nodenet.Port
	for _, port := range ports {
		published = append(published, nodenet.Port(port))
	}
	if p.link, err = network.Connect(p.Network, published); err == nil {
		p.Address = p.link.Address()
	}
	return err
}

// makeNamespaces moves the calling thread into each namespace that it creates, so it runs in thread.Pooled.
func (p *Pod) makeNamespaces(spec api.PodSpec) (err error) {
	if !spec.NodeNetwork {
		p.Network, err = p.unshare("net", unix.CLONE_NEWNET)
		if err != nil {
			return err
		}
		p.UTS, err = p.unshare("uts", unix.CLONE_NEWUTS)
		if err != nil {
			return err
		}
		if err := unix.Sethostname([]byte(spec.Hostname)); err != nil {
			return cause.Invalid.Errorf("set the hostname %q, which may have 64 bytes: %w", spec.Hostname, err)
		}
	}
	if spec.NodeIPC {
		return nil
	}
	p.IPC, err = p.unshare("ipc", unix.CLONE_NEWIPC)
	if err != nil {
		return err
	}
	p.SharedMemory = filepath.Join(p.dir, "shm")
	if err := os.Mkdir(p.SharedMemory, 0o700); err != nil {
		return err
	}
	return os.Chmod(p.SharedMemory, os.ModeSticky|0o777)
}

// unshare moves this thread to a new namespace, and returns the path that keeps it alive.
func (p *Pod) unshare(name string, flag int) (string, error) {
	if err := unix.Unshare(flag); err != nil {
		return "", fmt.Errorf("create a %s namespace: %w", name, err)
	}
	path := filepath.Join(p.dir, name)
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		return "", err
	}
	if err := unix.Mount("/proc/thread-self/ns/"+name, path, "", unix.MS_BIND, ""); err != nil {
		return "", fmt.Errorf("keep the %s namespace at %s: %w", name, path, err)
	}
	return path, nil
}

// Traffic returns the counters of the pod's own interface.
func (p *Pod) Traffic() (api.Traffic, error) {
	if p.link == nil {
		return api.Traffic{}, cause.WrongState.Errorf("pod %s has no network of its own", p.ID)
	}
	traffic, err := p.link.Traffic()
	return api.Traffic(traffic), err
}

// HostPorts says where the pod's host ports can be reached.
func (p *Pod) HostPorts() []api.HostPort {
	if p.link == nil {
		return nil
	}
	var ports []api.HostPort
	for _, status := range p.link.Ports() {
		ports = append(ports, api.HostPort{
			PodID: p.ID, PodName: p.name, Port: api.Port(status.Port),
			OnNode: status.OnNode, OnUser: status.OnUser, Problem: cause.Export(status.Problem),
		})
	}
	return ports
}

// Stop releases the pod's link, holder and namespaces. The containers must have exited. It is safe to repeat.
func (p *Pod) Stop() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.link != nil && !p.stopped {
		p.link.Close()
	}
	p.stopped = true
	if p.holder != nil {
		p.holder.Signal(unix.SIGKILL)
		p.holder.Wait()
	}
	return p.removeDir()
}

func (p *Pod) removeDir() error {
	err := unix.Unmount(p.dir, unix.MNT_DETACH)
	if err != nil && !errors.Is(err, unix.EINVAL) && !errors.Is(err, unix.ENOENT) { // EINVAL: it is not mounted
		return fmt.Errorf("unmount %s: %w", p.dir, err)
	}
	return os.RemoveAll(p.dir)
}
