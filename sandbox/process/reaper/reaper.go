// Package reaper starts the node's child processes, and reaps them: it collects their exit status with wait4(2).
//
// As PID 1 the node inherits all orphans, so it must wait for any child at all. That
// would take exit statuses away from os/exec, which the node therefore never uses.
//
// Read reaper.go first.
package reaper

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"crib/internal/guard"
)

// Child is a process that Start started.
type Child struct {
	PID int

	pidfd *os.File // unlike a pid, it never comes to mean another process
	done  chan struct{}
	code  int
	usage syscall.Rusage
}

var (
	// starting is read-locked from the fork until the child is in children. A child may exit in
	// between, so reapOne takes the write lock before it decides that a pid is an orphan's.
	starting  sync.RWMutex
	children  sync.Map // pid → *Child
	startOnce sync.Once
)

// Start runs a program in a new session, in the namespaces of the calling thread.
func Start(path string, argv []string, attr syscall.ProcAttr) (*Child, error) {
	startOnce.Do(startReaping)
	var sys syscall.SysProcAttr
	if attr.Sys != nil {
		sys = *attr.Sys
	}
	var pidfd int
	sys.Setsid, sys.PidFD = true, &pidfd
	attr.Sys = &sys

	starting.RLock()
	defer starting.RUnlock()
	pid, err := syscall.ForkExec(path, argv, &attr)
	if errors.Is(err, syscall.EAGAIN) {
		return nil, fmt.Errorf("%w: the limit on processes is reached (ulimit -u, or pids.max of a cgroup)", err)
	}
	if err != nil {
		return nil, err
	}
	child := &Child{PID: pid, pidfd: os.NewFile(uintptr(pidfd), "pidfd"), done: make(chan struct{})}
	children.Store(pid, child)
	return child, nil
}

func startReaping() {
	exited := make(chan os.Signal, 1)
	signal.Notify(exited, syscall.SIGCHLD)
	guard.Go(func() {
		for range exited {
			for guard.Run(reapAll) != nil {
				continue // a panic costs one exit, and not all the later ones
			}
		}
	})
	// Wait until this one runs: a stopped child could keep a goroutine from ever starting.
	running := make(chan struct{})
	guard.Go(func() {
		self := uintptr(os.Getpid())
		close(running)
		killStoppedForks(self)
	})
	<-running
}

// reapAll is the answer to one SIGCHLD, which may stand for several exits.
func reapAll() error {
	for reapOne() {
	}
	return nil
}

// reapOne reaps one child that has exited, if there is one. It reports whether to try again.
func reapOne() bool {
	var status syscall.WaitStatus
	var usage syscall.Rusage
	pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, &usage)
	if pid <= 0 {
		return errors.Is(err, syscall.EINTR)
	}
	entry, known := children.LoadAndDelete(pid)
	if !known {
		starting.Lock()
		entry, known = children.LoadAndDelete(pid)
		starting.Unlock()
	}
	if known {
		child := entry.(*Child)
		child.code, child.usage = ExitCode(status), usage
		child.pidfd.Close()
		close(child.done)
	}
	return true
}

// ExitCode is a status as shells report it: 128+n after signal n.
func ExitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// Done is closed once the process has exited.
func (c *Child) Done() <-chan struct{} { return c.done }

// Exited reports whether Done is closed.
func (c *Child) Exited() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

// Wait waits for the exit, and returns the process's ExitCode.
func (c *Child) Wait() int {
	<-c.done
	return c.code
}

// CPU waits for the exit, and returns the CPU time of the process and of the children that it reaped.
func (c *Child) CPU() (user, system time.Duration) {
	<-c.done
	return time.Duration(c.usage.Utime.Nano()), time.Duration(c.usage.Stime.Nano())
}

// Signal signals the process, unless it has exited.
func (c *Child) Signal(sig syscall.Signal) {
	_ = c.WithPidfd(func(pidfd int) error { return unix.PidfdSendSignal(pidfd, sig, nil, 0) })
}

// WithPidfd keeps the process's pidfd open while f runs. It returns os.ErrProcessDone if the process has been reaped.
func (c *Child) WithPidfd(f func(pidfd int) error) (err error) {
	raw, err := c.pidfd.SyscallConn()
	if err != nil {
		return os.ErrProcessDone
	}
	closedErr := raw.Control(func(fd uintptr) { err = f(int(fd)) })
	if closedErr != nil {
		return os.ErrProcessDone
	}
	return err
}
