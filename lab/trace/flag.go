package trace

import (
	"log/slog"
	"os"
	"syscall"

	"crib/sandbox/layout"
)

// Flag is a boolean that the first node sets and every server reads on each call,
// such as "someone is reading the trace".
type Flag string

// Flags is a folder that has a file for each Flag that is set. Checking one costs a microsecond. And unlike
// a message, a change is visible before the command that made it returns. The zero value keeps none.
type Flags string

// FlagsOf returns those that a sandbox's nodes share.
func FlagsOf(l layout.Layout) Flags { return Flags(l.First().Run + "/flags") }

// Reset is for a sandbox that starts.
func (f Flags) Reset() error {
	if err := os.RemoveAll(string(f)); err != nil {
		return err
	}
	return os.Mkdir(string(f), 0o700)
}

func (f Flags) path(flag Flag) string { return string(f) + "/" + string(flag) }

// Set creates or removes the file.
func (f Flags) Set(flag Flag, on bool) {
	var err error
	switch {
	case f == "":
	case on:
		err = os.WriteFile(f.path(flag), nil, 0o600)
	default:
		err = os.RemoveAll(f.path(flag))
	}
	if err != nil {
		slog.Error("the server will not hear of a change", "error", err)
	}
}

// IsSet reports whether the file exists.
func (f Flags) IsSet(flag Flag) bool {
	return f != "" && syscall.Access(f.path(flag), syscall.F_OK) == nil
}
