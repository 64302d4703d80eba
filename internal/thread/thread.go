// Package thread runs code that changes the namespaces of its thread.
package thread

import (
	"runtime"

	"crib/internal/guard"
)

// Disposable runs f on a thread that ends with it, so f may call setns(2) or
// unshare(2). There is no other way back: the user's own namespaces belong to
// a user namespace in which the sandbox has no rights.
//
// Goroutines that f starts run on other threads, outside those namespaces.
func Disposable(f func() error) error {
	return <-guard.Start(func() error {
		runtime.LockOSThread() // never unlocked, which makes Go end the thread
		return f()
	})
}

// Go cannot end the main thread, and /proc/PID shows that thread's namespaces.
// Keeping it for main means that Disposable never gets it.
func init() { runtime.LockOSThread() }
