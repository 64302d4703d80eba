package fastforward

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"crib/lab/clock/ptrace"
)

// A container that does "sleep 30" should end after 30 s of the node's time. So the role notes each thread that waits
// in nanosleep(2), and ends that call with ptrace(2) when its time has been jumped over.

const (
	// minSleep leaves out the naps of a language's runtime, which are over before a jump could matter.
	minSleep = 20 * time.Millisecond
	// maxSleep keeps "sleep infinity" from overflowing.
	maxSleep = 100 * 365 * 24 * time.Hour
)

// untimed are the calls in which a thread waits for another process, and for no timer.
var untimed = []int{unix.SYS_WAIT4, unix.SYS_WAITID, unix.SYS_RT_SIGSUSPEND, unix.SYS_READ}

// sleep is what a thread that is not on the clock waits for.
type sleep struct {
	switches     string        // its counts of context switches, which change whenever it has run
	isInRealTime bool          // it may be waiting for a timer that a jump does not move
	end          time.Time     // by the node's clock; zero unless it is in nanosleep
	skip         time.Duration // of that clock, when it was seen to begin
}

// examine reads the system call that the thread is in, unless that is known.
func (t *thread) examine(skip time.Duration) {
	dir := fmt.Sprintf("/proc/%d/task/%[1]d/", t.id)
	status, _ := os.ReadFile(dir + "status") // a thread that has ended waits for nothing
	_, switches, _ := strings.Cut(string(status), "\nvoluntary_ctxt_switches:")
	if switches != "" && switches == t.switches {
		return
	}
	text, _ := os.ReadFile(dir + "syscall")
	var number int
	var args [3]uintptr
	if _, err := fmt.Sscan(string(text), &number, &args[0], &args[1], &args[2]); err != nil || number < 0 {
		t.sleep = sleep{} // it is running, and so will be examined again
		return
	}
	if number == unix.SYS_RESTART_SYSCALL && !t.end.IsZero() { // it was stopped for a while, and sleeps on
		t.switches = switches
		return
	}
	t.sleep = sleep{switches: switches, isInRealTime: !slices.Contains(untimed, number), skip: skip}
	var left time.Duration
	switch number {
	case unix.SYS_NANOSLEEP:
		left = t.readTimespec(args[0])
	case unix.SYS_CLOCK_NANOSLEEP:
		left = t.readTimespec(args[2])
		var now unix.Timespec
		if args[1]&unix.TIMER_ABSTIME != 0 && unix.ClockGettime(int32(args[0]), &now) == nil {
			left -= time.Duration(now.Nano())
		}
	}
	if left >= minSleep {
		t.end, t.isInRealTime = time.Now().Add(skip+left), false
	}
}

func (t *thread) readTimespec(address uintptr) time.Duration {
	var value unix.Timespec
	const size = unsafe.Sizeof(value)
	ours := []unix.Iovec{{Base: (*byte)(unsafe.Pointer(&value)), Len: uint64(size)}}
	_, _ = unix.ProcessVMReadv(t.id, ours, []unix.RemoteIovec{{Base: address, Len: int(size)}}, 0) // else it stays 0
	value.Sec = min(value.Sec, int64(maxSleep.Seconds()))
	return time.Duration(value.Nano())
}

// firstWake returns when the first of the process's sleeps ends, or zero.
func (p *process) firstWake() (first time.Time) {
	for _, t := range p.threads {
		if !t.end.IsZero() && (first.IsZero() || t.end.Before(first)) {
			first = t.end
		}
	}
	return first
}

// endSleeps ends those whose time has come. If time has not jumped since one began, the kernel does that.
func (p *process) endSleeps(skip time.Duration) {
	for _, t := range p.threads {
		if t.end.IsZero() || t.skip == skip || t.end.After(time.Now().Add(skip)) {
			continue
		}
		if t.examine(skip); t.end.IsZero() || t.skip == skip { // that sleep is over, and this may be another
			continue
		}
		// With a debugger on the thread this fails, and its sleep is then a real one.
		t.isInRealTime, t.end, p.isStale = interruptSleep(t.id) != nil, time.Time{}, true
	}
}

// interruptSleep stops a thread, and makes its nanosleep return as if the time were up.
func interruptSleep(id int) error {
	return ptrace.WhileStopped(id, func(bySignal bool) error {
		var regs unix.PtraceRegs
		if err := unix.PtraceGetRegs(id, &regs); err != nil || bySignal || !finishSleep(id, &regs) {
			return err
		}
		return unix.PtraceSetRegs(id, &regs)
	})
}

func isSleep(number uint64) bool {
	return number == unix.SYS_NANOSLEEP || number == unix.SYS_CLOCK_NANOSLEEP || number == unix.SYS_RESTART_SYSCALL
}
