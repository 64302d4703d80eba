package initproc

import (
	"bytes"
	"errors"
	"io"
)

// Failure says why init could not run the program.
type Failure struct {
	Message string
	// BadProcess means that the request is at fault, as when the program or the working directory does not exist.
	BadProcess bool
}

type badProcess struct{ error }

// BadProcess marks err as the request's fault, which sets Failure.BadProcess in the node.
func BadProcess(err error) error { return badProcess{err} }

// stepError stands in for fmt.Errorf, which this package must not import.
func stepError(step string, err error) error { return errors.New(step + ": " + err.Error()) }

const badProcessMark = "!"

// reportFailure sends err to the node, where ParseFailure reads it.
func reportFailure(socket io.Writer, err error) {
	message := err.Error()
	if _, bad := errors.AsType[badProcess](err); bad {
		message = badProcessMark + message
	}
	// The node first reads one byte, the one that carries descriptors. If init failed
	// before it sent that byte, the space takes its place. Otherwise ParseFailure trims the space.
	_, _ = io.WriteString(socket, " "+message)
}

// ParseFailure decodes what init wrote after its first byte. No text gives the zero Failure.
func ParseFailure(text []byte) Failure {
	message, bad := bytes.CutPrefix(bytes.TrimSpace(text), []byte(badProcessMark))
	return Failure{string(message), bad}
}
