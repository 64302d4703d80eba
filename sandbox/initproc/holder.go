package initproc

import (
	"os"
	"os/signal"
	"syscall"
	"time"
)

// runHolder is the holder: PID 1 of a pod whose containers share a PID namespace. Such a namespace
// lasts only as long as its first process, so the holder sleeps until the node kills it.
func runHolder() {
	_ = prctl(syscall.PR_SET_DUMPABLE, 0, 0)
	_ = os.WriteFile("/proc/self/comm", []byte(HolderName), 0)
	// A debugger in the pod can look into /proc/1/root, so make that the empty folder in which the node started us.
	if err := syscall.Chroot("."); err != nil {
		os.Exit(1)
	}
	// With SIGCHLD ignored, the kernel reaps the orphans. With the other signals
	// ignored, a "kill 1" in one container cannot end all the pod's containers.
	signal.Ignore()
	os.Stdout.Close() // tells the node that the holder is ready
	for {
		time.Sleep(time.Hour)
	}
}
