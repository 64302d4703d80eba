// Package guard keeps a panic in one piece of the node's work from ending PID 1, and with it every container.
package guard

import (
	"fmt"
	"log/slog"
	"runtime/debug"
)

// Run calls f, and turns its panic into an error.
func Run(f func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			slog.Error("panic", "value", value, "stack", string(debug.Stack()))
			err = fmt.Errorf("a bug in crib: %v", value)
		}
	}()
	return f()
}

// Start is Run on a new goroutine. Nobody need read the result.
func Start(f func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- Run(f) }()
	return result
}

// Go is Start for work that has no result.
func Go(f func()) {
	Start(func() error {
		f()
		return nil
	})
}
