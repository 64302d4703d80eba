package proctable

import (
	"strings"
	"syscall"
	"time"
)

// stopTimeout bounds StopAll. A process that sleeps uninterruptibly, as in vfork(2), does not stop until it wakes.
const stopTimeout = time.Second

// StopAll sends SIGSTOP to the matching processes, and waits until they run no more.
// If they are then killed, none of them sees another's end.
func StopAll(match Match) {
	for start := time.Now(); time.Since(start) < stopTimeout; time.Sleep(time.Millisecond) {
		pids, err := PIDs()
		if err != nil {
			continue
		}
		running := false
		for _, pid := range pids {
			if match(pid) && !isStopped(pid) {
				_ = syscall.Kill(pid, syscall.SIGSTOP) // it may have exited
				running = true
			}
		}
		if !running {
			return
		}
	}
}

// isStopped is true of a process that a signal or a debugger has stopped, or that has exited.
func isStopped(pid int) bool {
	fields := statFields(pid)
	return fields == nil || strings.ContainsAny(fields[stateField], "TtZX")
}
