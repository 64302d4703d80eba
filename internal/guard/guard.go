// Package guard turns a panic into an error.
//
// A panic on any goroutine ends a Go process, and the end of the node, which is
// PID 1, is the end of every container. So code that runs in the node starts no
// goroutine except through this package. TestNoBareGoroutines checks that.
package guard

import (
	"fmt"
	"log/slog"
	"runtime/debug"
)

// Panic is the error of a function that panicked. It holds the panic's value, as text.
type Panic struct{ Value string }

func (p Panic) Error() string { return "a bug in crib: " + p.Value }

// Run calls f. If f panics, Run logs the stack and returns a Panic.
func Run(f func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			slog.Error("panic", "value", value, "stack", string(debug.Stack()))
			err = Panic{fmt.Sprint(value)}
		}
	}()
	return f()
}

// Start is Run on a new goroutine. The channel has room for the result, so it need not be read.
func Start(f func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- Run(f) }()
	return result
}

// Go takes the place of the go statement.
func Go(f func()) { go Func(f)() }

// Func guards f for a library that will call it on a goroutine of its own, such
// as time.AfterFunc, context.AfterFunc or sync.WaitGroup.Go.
func Func(f func()) func() {
	return func() {
		_ = Run(func() error { // Run has logged the panic, and there is no caller to tell
			f()
			return nil
		})
	}
}

// ErrFunc is Func for errgroup.Group.Go.
func ErrFunc(f func() error) func() error {
	return func() error { return Run(f) }
}
