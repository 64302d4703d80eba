package fastforward

import "golang.org/x/sys/unix"

// systemCall is the instruction "svc #0".
var systemCall = [4]byte{0x01, 0x00, 0x00, 0xd4}

// finishSleep changes the registers of a thread that was stopped in a sleep, so that the call returns 0.
// It reports false if the thread was stopped elsewhere.
//
// By now the kernel has moved the thread back to the call's instruction, to start it again.
func finishSleep(id int, regs *unix.PtraceRegs) bool {
	var next [4]byte
	_, err := unix.PtracePeekText(id, uintptr(regs.Pc), next[:])
	regs.Regs[0], regs.Pc = 0, regs.Pc+uint64(len(next))
	return err == nil && next == systemCall && isSleep(regs.Regs[8])
}
