// Package flag lets the node tell the server a yes or no that it checks on every call.
//
// A flag is a file in the sandbox's tmpfs. Looking costs a microsecond, and,
// unlike a message, a change is there before the command that made it returns.
package flag

import (
	"log/slog"
	"os"
	"syscall"

	"crib/sandbox/layout"
)

// Flag is the file's name.
type Flag string

func (f Flag) path() string { return layout.Scratch + "/" + string(f) }

// Set is for the node.
func (f Flag) Set(on bool) {
	change := os.RemoveAll
	if on {
		change = func(path string) error { return os.WriteFile(path, nil, 0o600) }
	}
	if err := change(f.path()); err != nil {
		slog.Error("the server will not hear of a change", "error", err)
	}
}

// IsSet is for the server.
func (f Flag) IsSet() bool { return syscall.Access(f.path(), syscall.F_OK) == nil }
