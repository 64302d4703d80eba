package initproc

import (
	"os"
	"os/signal"
	"syscall"
	"time"
)

// hold is PID 1 of a pod whose containers share a PID namespace, which lasts
// only as long as its first process. It runs until the node kills it.
func hold() {
	_ = prctl(syscall.PR_SET_DUMPABLE, 0, 0)
	_ = os.WriteFile("/proc/self/comm", []byte(HolderName), 0)
	// The node starts it in an empty folder. A debugger in the pod sees that as /proc/1/root.
	if syscall.Chroot(".") != nil {
		os.Exit(1)
	}
	// Ignoring SIGCHLD has the kernel reap the orphans. Ignoring the others keeps
	// a "kill 1" in one container from ending them all.
	signal.Ignore()
	os.Stdout.Close() // tells the node that it is ready
	for {
		time.Sleep(time.Hour)
	}
}
