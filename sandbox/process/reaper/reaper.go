// Package reaper starts the node's children and collects every exit.
//
// As PID 1 the node inherits all orphans, so it must wait for any child. That
// would steal statuses from os/exec, which the node therefore never uses.
package reaper

import (
	"errors"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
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
	// starting is read-locked from fork until the child is in children. The
	// reaper write-locks it, and so never meets a child that it does not know yet.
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
	go func() {
		for range exited {
			for reapOne() {
			}
		}
	}()
}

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

// Wait returns the process's ExitCode.
func (c *Child) Wait() int {
	<-c.done
	return c.code
}

// CPU waits for the exit, and returns the time of the process and of the children that it waited for.
func (c *Child) CPU() (user, system time.Duration) {
	<-c.done
	return time.Duration(c.usage.Utime.Nano()), time.Duration(c.usage.Stime.Nano())
}

// Signal signals the process, unless it has exited.
func (c *Child) Signal(sig syscall.Signal) {
	_ = c.WithPidfd(func(pidfd int) error { return unix.PidfdSendSignal(pidfd, sig, nil, 0) })
}

// WithPidfd keeps the process's pidfd open while f runs, or returns os.ErrProcessDone.
func (c *Child) WithPidfd(f func(pidfd int) error) (err error) {
	raw, err := c.pidfd.SyscallConn()
	if err != nil || raw.Control(func(fd uintptr) { err = f(int(fd)) }) != nil {
		return os.ErrProcessDone
	}
	return err
}
