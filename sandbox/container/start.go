package container

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"crib/internal/cause"
	"crib/sandbox/api"
	"crib/sandbox/container/crilog"
	"crib/sandbox/container/seccomp"
	"crib/sandbox/initproc/rootfs"
	"crib/sandbox/layout"
	"crib/sandbox/pod"
	"crib/stream"
)

// mainProcess is the container's first process, and what lasts as long as it does.
type mainProcess struct {
	*process
	group
	request api.Start
	log     *crilog.Log
	seccomp []byte
	// ownPIDs means that the kernel ends all other processes along with this one.
	ownPIDs bool
}

// cloneFlags lacks the mount namespace, which init makes itself.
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
		size, err := c.clients.awaitFirst(ctx, c.started)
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
	startedAt := time.Now()
	main, err := c.startMain(ctx, request)
	if err != nil {
		c.neverRan(err)
		return fmt.Errorf("start container %s: %w", c.ID, err)
	}
	c.main = main
	c.update(func(s *api.Status) { s.Phase, s.PID, s.StartedAt = api.Running, main.PID, startedAt })
	close(c.started)
	go c.supervise()
	return nil
}

func (c *Container) startMain(ctx context.Context, request api.Start) (_ *mainProcess, err error) {
	spec := request.Spec
	m := &mainProcess{request: request}
	if m.log, err = crilog.Open(request.LogPath); err != nil {
		return nil, fmt.Errorf("open the log: %w", err)
	}
	defer func() {
		if err != nil {
			c.release(m)
		}
	}()
	if m.seccomp, err = seccomp.Compile(spec.Linux.Seccomp); err != nil {
		return nil, cause.Invalid.Errorf("compile the seccomp profile: %w", err)
	}
	if err := m.createCgroup(spec.Linux); err != nil {
		return nil, err
	}
	l := launch{
		role: rootfs.InitName, config: c.runtime.initConfig(spec.Process, m.seccomp),
		cgroup: m.cgroup, oomScore: spec.Process.OOMScoreAdj,
		streams: stream.Streams{Stdin: request.Stdin, Stdout: true, Stderr: true, TTY: spec.Process.Terminal},
		join:    func() error { return joinNamespaces(spec.Linux.Namespaces) },
		extra:   []uintptr{c.runtime.Template.Fd()},
	}
	if l.config.Root, err = rootfs.Describe(spec); err != nil {
		return nil, err
	}
	for _, namespace := range spec.Linux.Namespaces {
		switch namespace.Path {
		case "":
			l.sys.Cloneflags |= uintptr(cloneFlags[namespace.Type])
		case c.Pod.PID:
			if err := c.Pod.HoldPID(c.runtime.Binary); err != nil {
				return nil, err
			}
		}
	}
	m.ownPIDs = l.sys.Cloneflags&unix.CLONE_NEWPID != 0
	if m.process, err = c.runtime.run(ctx, l); err != nil {
		return nil, err
	}
	m.track(m.mounts)
	// If the process has gone already, the link dangles, as it should.
	if err := os.Symlink(fmt.Sprintf("/proc/%d/ns/pid", m.PID), layout.PIDNamespace(c.ID)); err != nil {
		m.abort()
		return nil, err
	}
	return m, nil
}

// joinNamespaces prepares the thread that starts init. Joining a PID namespace
// moves only the thread's future children, which is why init cannot do it.
func joinNamespaces(namespaces []specs.LinuxNamespace) error {
	for _, namespace := range namespaces {
		if namespace.Path == "" {
			continue
		}
		if err := pod.Join(namespace.Path, cloneFlags[namespace.Type]); errors.Is(err, os.ErrNotExist) {
			return cause.WrongState.Errorf("the %s namespace to join has ended: %w", namespace.Type, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (c *Container) release(m *mainProcess) {
	_ = os.Remove(layout.PIDNamespace(c.ID))
	m.log.Close()
	m.release()
}

// supervise carries the output to the log and the clients until the exit, then reports that.
func (c *Container) supervise() {
	m := c.main
	allGone := make(chan struct{})
	var outputs sync.WaitGroup
	for channel, file := range m.outputs() {
		outputs.Go(func() {
			log := m.log.Stream(channelNames[channel])
			_ = deliver(file, allGone, func(data []byte) error {
				log.Append(data)
				c.clients.broadcast(channel, data)
				return nil
			})
			log.Flush()
		})
	}
	code := m.Wait()
	if !m.ownPIDs {
		m.killAll()
	}
	close(allGone)
	outputs.Wait()
	m.stdin.Close()
	exit := api.Status{ExitCode: code, OOMKilled: code != 0 && m.oomKilled()}
	c.release(m)
	c.finish(exit)
}
