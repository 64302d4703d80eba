package initproc

import "syscall"

// Constants that package syscall lacks. This package must not import x/sys, so a test compares them with that.
const (
	sysCloseRange     = 436
	closeRangeCloexec = 4

	prSetNoNewPrivs      = 38
	prCapAmbient         = 47
	prCapAmbientRaise    = 2
	prCapAmbientClearAll = 4

	capSysAdmin        = 21
	capabilityVersion3 = 0x20080522

	seccompSetModeFilter = 1
	tiocGptPeer          = 0x5441

	lastSignal = 64
	sigSetmask = 2

	atFDCWD   = -100
	atEaccess = 0x200
	fOK, xOK  = 0, 1
)

// rawSyscall makes a system call on this thread alone. An argument may be a pointer
// converted to uintptr: the directive below keeps its target alive and in place.
//
//go:uintptrescapes
func rawSyscall(number uintptr, args ...uintptr) error {
	var a [4]uintptr
	copy(a[:], args)
	if _, _, errno := syscall.RawSyscall6(number, a[0], a[1], a[2], a[3], 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func prctl(option, a, b uintptr) error { return rawSyscall(syscall.SYS_PRCTL, option, a, b) }
