package initproc

import (
	"bytes"
	"errors"
	"io"
)

// Failure says why init could not run the program.
type Failure struct {
	Message string
	// BadProcess blames the request: no such program or working directory.
	BadProcess bool
}

type badProcess struct{ error }

// BadProcess marks an error for Failure.BadProcess.
func BadProcess(err error) error { return badProcess{err} }

func failed(step string, err error) error { return errors.New(step + ": " + err.Error()) }

const badProcessMark = "!"

func report(socket io.Writer, err error) {
	message := err.Error()
	if _, bad := errors.AsType[badProcess](err); bad {
		message = badProcessMark + message
	}
	// The node waits for its one byte first. If that has gone already, it skips the space.
	_, _ = io.WriteString(socket, " "+message)
}

// ParseFailure takes what init wrote after its one byte.
func ParseFailure(text []byte) Failure {
	message, bad := bytes.CutPrefix(bytes.TrimSpace(text), []byte(badProcessMark))
	return Failure{string(message), bad}
}
