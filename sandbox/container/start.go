package container

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"crib/internal/cause"
	"crib/internal/guard"
	"crib/sandbox/api"
	"crib/sandbox/container/crilog"
	"crib/sandbox/container/seccomp"
	"crib/sandbox/initproc/rootfs"
	"crib/sandbox/layout"
	"crib/sandbox/pod"
	"crib/stream"
)

// mainProcess is the container's first process, with the resources that are released when it exits.
type mainProcess struct {
	*process
	group
	request api.Start
	log     *crilog.Log
	seccomp []byte // the compiled filter, which every exec gets too
	// ownPIDNamespace means that this process is PID 1 of a namespace, so the kernel kills the others when it exits.
	ownPIDNamespace bool
	signalled       atomic.Bool // it has had its stop signal
	interrupted     atomic.Bool // see api.Status
}

// cloneFlags has each namespace's flag for clone(2) and setns(2). Init makes those of mounts and time itself.
var cloneFlags = map[specs.LinuxNamespaceType]int{
	specs.PIDNamespace:     unix.CLONE_NEWPID,
	specs.NetworkNamespace: unix.CLONE_NEWNET,
	specs.IPCNamespace:     unix.CLONE_NEWIPC,
	specs.UTSNamespace:     unix.CLONE_NEWUTS,
	specs.CgroupNamespace:  unix.CLONE_NEWCGROUP,
}

// Start runs the container's program. If that fails, the container is Exited.
func (c *Container) Start(ctx context.Context, request api.Start) error {
	if request.AwaitClient {
		size, err := c.clients.waitForFirst(ctx, c.started)
		if err != nil {
			return err
		}
		request.Spec.Process.ConsoleSize = consoleSize(size)
	}
	c.lifecycle.Lock()
	defer c.lifecycle.Unlock()
	switch c.Status().Phase {
	case api.Running:
		return cause.WrongState.Errorf("container %s is already running", c.ID)
	case api.Exited:
		return cause.WrongState.Errorf("container %s has exited, and a container runs only once", c.ID)
	}
	if c.removed { // its folder is being deleted, so write no status there
		return cause.WrongState.Errorf("container %s is being removed", c.ID)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stopped := cause.WrongState.Errorf("it was stopped while it was starting")
	stop := context.AfterFunc(c.startAborted, guard.Func(func() { cancel(stopped) }))
	defer stop()
	restoreBinaryEnv(request.Spec.Process.Env, request.BinaryEnv)
	startedAt := time.Now()
	main, err := c.startMain(ctx, request)
	if err != nil {
		c.finishUnstarted(err)
		return fmt.Errorf("start container %s: %w", c.ID, err)
	}
	c.main = main
	c.update(func(s *api.Status) { s.Phase, s.PID, s.StartedAt = api.Running, main.PID, startedAt })
	close(c.started)
	guard.Go(c.supervise)
	return nil
}

// startMain returns once the container's program is running. If it fails, it releases what it took.
func (c *Container) startMain(ctx context.Context, request api.Start) (_ *mainProcess, err error) {
	if c.killed {
		return nil, cause.WrongState.Errorf("pod %s is stopped", c.Pod.ID)
	}
	spec := request.Spec
	m := &mainProcess{request: request}
	m.log, err = crilog.Open(request.LogPath)
	if err != nil {
		return nil, fmt.Errorf("open the log: %w", err)
	}
	defer func() {
		if err != nil {
			c.release(m)
		}
	}()
	m.seccomp, err = seccomp.Compile(spec.Linux.Seccomp)
	if err != nil {
		return nil, cause.Invalid.Errorf("compile the seccomp profile: %w", err)
	}
	if err := m.createCgroup(spec.Linux); err != nil {
		return nil, err
	}
	options := initOptions{
		role: rootfs.InitName, config: c.runtime.initConfig(spec.Process, spec.Linux, m.seccomp),
		cgroup: m.cgroup, oomScore: spec.Process.OOMScoreAdj,
		streams:  stream.Streams{Stdin: request.Stdin, Stdout: true, Stderr: true, TTY: spec.Process.Terminal},
		join:     func() error { return joinNamespaces(spec.Linux.Namespaces) },
		extraFDs: []uintptr{c.runtime.Template.Fd()},
	}
	options.config.Root, err = rootfs.Describe(spec)
	if err != nil {
		return nil, err
	}
	for _, namespace := range spec.Linux.Namespaces {
		switch namespace.Path {
		case "": // no path asks for a new namespace
			options.sys.Cloneflags |= uintptr(cloneFlags[namespace.Type])
		case c.Pod.PID: // the pod's PID namespace is created on first use
			if err := c.Pod.HoldPID(c.runtime.Binary); err != nil {
				return nil, err
			}
		}
	}
	m.ownPIDNamespace = options.sys.Cloneflags&unix.CLONE_NEWPID != 0
	m.process, err = c.runtime.startProcess(ctx, options)
	if err != nil {
		return nil, err
	}
	m.setMountNamespace(m.mountNamespace)
	// Another container can join this one's PID namespace through the link.
	// If the process has exited already, the link dangles and such a join fails, as it should.
	if err := os.Symlink(fmt.Sprintf("/proc/%d/ns/pid", m.PID), layout.PIDNamespace(c.ID)); err != nil {
		m.abort()
		return nil, err
	}
	return m, nil
}

// joinNamespaces moves the thread that will start init into each namespace that has a path.
// Init cannot do this itself: joining a PID namespace moves only the caller's future children.
func joinNamespaces(namespaces []specs.LinuxNamespace) error {
	for _, namespace := range namespaces {
		if namespace.Path == "" {
			continue
		}
		err := pod.Join(namespace.Path, cloneFlags[namespace.Type])
		if errors.Is(err, os.ErrNotExist) {
			return cause.WrongState.Errorf("the %s namespace to join has ended: %w", namespace.Type, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// release frees what startMain took, also if that got only part of the way.
func (c *Container) release(m *mainProcess) {
	_ = os.Remove(layout.PIDNamespace(c.ID))
	m.log.Close()
	m.release()
}

// supervise copies the output to the log and to the attached clients. When the main
// process exits, it kills any others, waits for the last output, and makes the container Exited.
func (c *Container) supervise() {
	m := c.main
	var exit api.Status
	// Deferred, so that even a panic leaves no container Running that nothing watches.
	defer func() { c.finish(exit) }()
	defer c.release(m)
	defer func() {
		m.Signal(unix.SIGKILL) // it has exited already, unless there was a panic
		exit.ExitCode = m.Wait()
	}()
	allGone := make(chan struct{})
	var outputs sync.WaitGroup
	for output, file := range m.outputs() {
		outputs.Go(guard.Func(func() {
			log := m.log.Stream(outputNames[output], m.terminal)
			_ = copyOutput(file, allGone, func(data []byte) error {
				log.Append(data)
				c.clients.broadcast(output, data)
				return nil
			})
			log.Flush()
		}))
	}
	code := m.Wait()
	if !m.ownPIDNamespace {
		m.killAll()
	}
	close(allGone)
	outputs.Wait()
	m.stdin.Close()
	exit.Interrupted = m.interrupted.Load()
	exit.OOMKilled = code != 0 && m.oomKilled()
}
