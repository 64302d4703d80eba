package clock

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"crib/lab/clock/vdso"
)

// Join puts this process on the clock, unless time is real. Its timers that are running by then may fire early.
func (c Clock) Join() error {
	if !c.MayJump() {
		return nil
	}
	return c.Adopt(os.Getpid(), 0)
}

// MayJump is false for as long as time is real.
func (c Clock) MayJump() bool {
	_, err := os.Stat(string(c))
	return err == nil
}

// Adopt puts a running process on the clock if need be, and gives it a step.
func (c Clock) Adopt(pid int, step time.Duration) error {
	held := c.Hold(Works)
	defer held.Close()
	theirs, err := vdso.Open(pid)
	if err == nil {
		defer theirs.Close()
		if theirs.HasShim() {
			return theirs.SetStep(step)
		}
		err = theirs.Install(held.Skip(), step, true)
	}
	return refusal(pid, err)
}

// Start calls start, which starts a program with attr, and puts that on the clock before its first instruction.
// If the clock would be the real time, it only calls start. If it fails afterwards, it kills the process.
func (c Clock) Start(attr *syscall.SysProcAttr, step time.Duration, start func() (*os.Process, error)) error {
	held := c.Hold(Works)
	defer held.Close()
	if attr.Ptrace = held.File != nil || step != 0; !attr.Ptrace {
		_, err := start()
		return err
	}
	runtime.LockOSThread() // a tracer is a thread
	defer runtime.UnlockOSThread()
	child, err := start()
	if errors.Is(err, syscall.EPERM) {
		return fmt.Errorf("%w: the node's clock needs ptrace(2), which is forbidden by kernel.yama.ptrace_scope=3, "+
			"by a seccomp filter, or since a debugger follows crib", err)
	} else if err != nil {
		return err
	}
	if err := installAtExec(child.Pid, held.Skip(), step); err != nil {
		_ = child.Kill()
		_, _ = child.Wait()
		return err
	}
	return nil
}

// StartCommand is Start for a command, which must have a SysProcAttr.
func (c Clock) StartCommand(cmd *exec.Cmd, step time.Duration) error {
	return c.Start(cmd.SysProcAttr, step, func() (*os.Process, error) {
		err := cmd.Start()
		return cmd.Process, err
	})
}

// installAtExec waits for a traced child to stop after its execve(2). It then lets go, so that a debugger can attach.
func installAtExec(pid int, skip, step time.Duration) error {
	var info unix.Siginfo
	if err := unix.Waitid(unix.P_PID, pid, &info, unix.WSTOPPED, nil); err != nil {
		return os.NewSyscallError("waitid", err)
	}
	theirs, err := vdso.Open(pid)
	if err == nil {
		defer theirs.Close()
		err = theirs.Install(skip, step, false)
	}
	if err != nil {
		return refusal(pid, err)
	}
	return os.NewSyscallError("ptrace", unix.PtraceDetach(pid))
}

// refusal explains why a process cannot be put on the clock. It returns nil for nil.
func refusal(pid int, why error) error {
	if why == nil {
		return nil
	}
	program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
	if errors.Is(why, vdso.ErrNotGo) {
		why = fmt.Errorf(`%w; use no script and no --wrap, or make the clock real again: `+
			`with "crib down", or after a fast-forward with "crib reset"`, why)
	}
	return fmt.Errorf("%s cannot take the node's clock: %w", program, why)
}
