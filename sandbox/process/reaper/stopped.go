package reaper

import (
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Go starts a process with vfork(2): until the child's execve(2), the two share their memory, and the
// parent's thread waits where Go cannot preempt it. A container can send SIGSTOP to a child in its PID namespace
// just then. The next garbage collection would stop every other goroutine, and wait for that one for ever.
//
// So no ordinary goroutine can come to the rescue. But Go does not stop one that is in a system call, and the
// one in this file tells Go that it always is. In return it must not allocate, or grow its stack.

const kcmpVM = 1 // KCMP_VM in kcmp(2)

// childInfo is siginfo_t as waitid(2) fills it in on a 64-bit machine.
type childInfo struct {
	_   [4]int32
	pid int32
	_   [27]int32
}

//go:linkname enterSyscall runtime.entersyscallblock
func enterSyscall()

// killStoppedForks kills each child that is stopped while it shares the memory of this process, whose pid is self.
// Only the call that was starting it fails. Other stopped children are left as they are. It never returns.
//
//go:nosplit
//go:norace
func killStoppedForks(self uintptr) {
	var child childInfo
	pause := syscall.Timespec{Nsec: int64(100 * time.Millisecond)}
	enterSyscall()
	for {
		_, _, errno := syscall.RawSyscall6(
			unix.SYS_WAITID, unix.P_ALL, 0, uintptr(unsafe.Pointer(&child)), unix.WSTOPPED, 0, 0)
		if errno != 0 { // there is no child at the moment
			_, _, _ = syscall.RawSyscall6(unix.SYS_NANOSLEEP, uintptr(unsafe.Pointer(&pause)), 0, 0, 0, 0, 0)
			continue
		}
		differs, _, errno := syscall.RawSyscall6(unix.SYS_KCMP, self, uintptr(child.pid), kcmpVM, 0, 0, 0)
		if errno == 0 && differs == 0 {
			_, _, _ = syscall.RawSyscall6(unix.SYS_KILL, uintptr(child.pid), uintptr(unix.SIGKILL), 0, 0, 0, 0)
		}
	}
}
