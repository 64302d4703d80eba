package thread

import (
	"os"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"crib/internal/guard"
)

const poolSize = 8

var (
	jobs      = make(chan func())
	startOnce sync.Once
)

// Pooled runs f on one of a few threads that run nothing else, so f may call setns(2) or unshare(2) for
// a network, UTS, IPC or PID namespace. It starts in those of the main thread.
//
// Other calls may be waiting for the thread, so f must neither wait for a container or a peer, nor call Pooled.
// Goroutines that f starts run on other threads, outside its namespaces.
func Pooled(f func() error) error {
	startOnce.Do(startPool)
	result := make(chan error, 1)
	jobs <- func() { result <- guard.Run(f) }
	return <-result
}

func startPool() {
	self, _ := unix.PidfdOpen(os.Getpid(), 0) // without it resetNamespaces fails, and each thread serves once
	for range poolSize {
		guard.Go(func() { serve(self) })
	}
}

// serve never gives its thread back to Go, whose other threads are in the user's network
// namespace. Going back there takes rights over that namespace, and the sandbox has none.
func serve(self int) {
	runtime.LockOSThread()
	_ = resetNamespaces(self) // a new thread is in no pod's namespace, so it can serve even if this fails
	for job := range jobs {
		job()
		if err := resetNamespaces(self); err != nil {
			guard.Go(func() { serve(self) })
			return // which ends a locked thread
		}
	}
}

// resetNamespaces joins the namespaces of the main thread, which is what a process's pidfd stands for.
func resetNamespaces(self int) error {
	return unix.Setns(self, unix.CLONE_NEWNET|unix.CLONE_NEWUTS|unix.CLONE_NEWIPC|unix.CLONE_NEWPID)
}
