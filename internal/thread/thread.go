// Package thread runs code that changes the namespaces of its thread, and keeps threads in reserve.
//
// Go aborts if the kernel refuses it a new thread, and containers share the user's process limit with
// crib. So a long-lived process makes its threads at its start (Reserve), and ends none of them later (Pooled).
//
// Read pool.go first.
package thread

import (
	"runtime"
	"sync"

	"crib/internal/guard"
)

// Disposable runs f on a thread that ends with it, so f may change anything about that thread, such as its mount
// namespace or its root. Each call uses up a thread of the reserve, so it is only for the start of a process.
//
// Goroutines that f starts run on other threads.
func Disposable(f func() error) error {
	return <-guard.Start(func() error {
		runtime.LockOSThread() // never unlocked, which makes Go end the thread
		return f()
	})
}

// Reserve makes Go start a thread for each CPU and extra more, for goroutines that wait in system calls.
// Go keeps idle threads for good, and asks the kernel for another only when all are busy.
func Reserve(extra int) {
	var locked sync.WaitGroup
	release := make(chan struct{})
	defer close(release)
	for range runtime.GOMAXPROCS(0) + extra {
		locked.Add(1)
		guard.Go(func() {
			runtime.LockOSThread() // so the next goroutine needs another thread
			defer runtime.UnlockOSThread()
			locked.Done()
			<-release
		})
	}
	locked.Wait()
}

// Lock the main goroutine to the main thread, so that this package never runs anything on that one.
// Go cannot end the main thread, and /proc/PID shows its namespaces as the process's.
func init() { runtime.LockOSThread() }
