// Package thread runs code that changes the namespaces of its thread.
package thread

import (
	"runtime"

	"crib/internal/guard"
)

// Disposable runs f on a thread that ends with it, so f may call setns(2) or
// unshare(2). The thread cannot switch back afterwards: setns(2) needs rights over the
// user's own namespaces, and the sandbox has none.
//
// Goroutines that f starts run on other threads, outside those namespaces.
func Disposable(f func() error) error {
	return <-guard.Start(func() error {
		runtime.LockOSThread() // never unlocked, which makes Go end the thread
		return f()
	})
}

// Lock the main goroutine to the main thread, so that Disposable never runs on that one.
// Go cannot end the main thread, and /proc/PID shows its namespaces as the process's.
func init() { runtime.LockOSThread() }
