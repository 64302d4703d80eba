package trace

import (
	"log/slog"
	"os"
	"syscall"

	"crib/sandbox/layout"
)

// Flag is a boolean that the node sets and the server reads on every call, such as
// "someone is reading the trace".
//
// It is a file in the sandbox's tmpfs with this name, which exists while the flag is set. Checking it costs a
// microsecond. And unlike a message, a change is visible before the command that made it returns.
type Flag string

func (f Flag) path() string { return layout.Scratch + "/" + string(f) }

// Set creates or removes the file. Only the node calls it.
func (f Flag) Set(on bool) {
	var err error
	if on {
		err = os.WriteFile(f.path(), nil, 0o600)
	} else {
		err = os.RemoveAll(f.path())
	}
	if err != nil {
		slog.Error("the server will not hear of a change", "error", err)
	}
}

// IsSet reports whether the file exists.
func (f Flag) IsSet() bool { return syscall.Access(f.path(), syscall.F_OK) == nil }
