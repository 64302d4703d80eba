// Package ptrace stops a thread of another process for a moment, as a debugger does.
package ptrace

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// WhileStopped calls do as the thread's tracer. If a signal has stopped the thread first, bySignal is true, and the
// signal is delivered afterwards. No other goroutine may be waiting for that thread, or for any child.
func WhileStopped(thread int, do func(bySignal bool) error) error {
	runtime.LockOSThread() // a tracer is a thread
	defer runtime.UnlockOSThread()
	if err := unix.PtraceSeize(thread); err != nil {
		return os.NewSyscallError("ptrace", err)
	}
	_ = unix.PtraceInterrupt(thread) // if the thread has ended, wait4 says so
	var status unix.WaitStatus
	if _, err := unix.Wait4(thread, &status, unix.WALL, nil); err != nil {
		return os.NewSyscallError("wait4", err)
	} else if !status.Stopped() {
		return os.NewSyscallError("ptrace", unix.ESRCH)
	}
	var signal unix.Signal
	if status>>16 != unix.PTRACE_EVENT_STOP {
		signal = status.StopSignal()
	}
	err := do(signal != 0)
	_, _, _ = unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_DETACH, uintptr(thread), 0, uintptr(signal), 0, 0)
	return err
}
