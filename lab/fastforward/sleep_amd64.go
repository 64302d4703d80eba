package fastforward

import "golang.org/x/sys/unix"

// The kernel's own results for a call that it means to start again: ERESTARTNOHAND and ERESTART_RESTARTBLOCK.
const restartAsItWas, restartWithRest = -514, -516

// finishSleep changes the registers of a thread that was stopped in a sleep, so that the call returns 0.
// It reports false if the thread was stopped elsewhere.
func finishSleep(_ int, regs *unix.PtraceRegs) bool {
	result := int64(regs.Rax)
	regs.Rax = 0
	return isSleep(regs.Orig_rax) && (result == restartAsItWas || result == restartWithRest)
}
