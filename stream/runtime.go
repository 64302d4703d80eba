package stream

import (
	"context"
	"errors"
	"io"
	"net"
)

// Runtime is all that a session needs of containers. The context of each call
// ends when the client is gone.
type Runtime interface {
	// Exec runs a command and returns its exit code, 128+n after signal n,
	// once all its output is written.
	Exec(ctx context.Context, containerID string, command []string, stdio Stdio) (int, error)
	// Attach joins a container's own stdio until the container exits.
	Attach(ctx context.Context, containerID string, stdio Stdio) error
	// Dial connects to a port on a pod's loopback.
	Dial(ctx context.Context, podID string, port uint16) (*net.TCPConn, error)
}

// ErrPodGone is the one error of Dial that ends a whole port-forward session.
var ErrPodGone = errors.New("the pod is no longer running")

// Stdio is the client's side of an exec or attach. A stream that the client did
// not ask for is nil.
//
// A call that fails may return with a Write still blocked, and any call with a
// Read still blocked. The end of the session releases both.
type Stdio struct {
	// Stdin returns io.EOF only when the client ends it, and another error when
	// the client is lost.
	Stdin          io.Reader
	Stdout, Stderr io.Writer

	TTY bool
	// Size is the terminal's size at the start, or zero if the client gave none.
	Size Size
	// Resize carries each later size. It is never closed and need not be read.
	Resize <-chan Size
}

// Size is the size of a terminal, in characters.
type Size struct {
	Width, Height uint16
}
