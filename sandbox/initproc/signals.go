package initproc

import (
	"syscall"
	"unsafe"
)

// resetSignals gives every signal its default action, and blocks none. execve(2) resets only the signals
// that have a handler. Those that were ignored or blocked when crib was started, as by nohup, would stay so.
func resetSignals() error {
	var defaultAction [4]uint64 // the kernel's struct sigaction, in which SIG_DFL is zero
	var none uint64
	const setSize = unsafe.Sizeof(none)
	for signal := syscall.Signal(1); signal <= lastSignal; signal++ {
		if signal == syscall.SIGKILL || signal == syscall.SIGSTOP {
			continue
		}
		err := rawSyscall(syscall.SYS_RT_SIGACTION, uintptr(signal), uintptr(unsafe.Pointer(&defaultAction)), 0, setSize)
		if err != nil {
			return err
		}
	}
	return rawSyscall(syscall.SYS_RT_SIGPROCMASK, sigSetmask, uintptr(unsafe.Pointer(&none)), 0, setSize)
}
