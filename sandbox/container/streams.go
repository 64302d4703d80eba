package container

import (
	"io"
	"iter"
	"os"

	"crib/internal/guard"
	"crib/stream"
)

// The two outputs of a process. These are indexes, not descriptors.
const (
	stdout = iota
	stderr
)

var outputNames = [...]string{stdout: "stdout", stderr: "stderr"}

// clientWriter returns the client's writer for one output, or io.Discard if the client did not ask for it.
func clientWriter(stdio stream.Stdio, output int) io.Writer {
	if w := [...]io.Writer{stdout: stdio.Stdout, stderr: stdio.Stderr}[output]; w != nil {
		return w
	}
	return io.Discard
}

// writeTo adapts a client's writer for copyOutput. A panic in the writer becomes its error.
func writeTo(w io.Writer) func([]byte) error {
	return func(data []byte) error {
		return guard.Run(func() error {
			_, err := w.Write(data)
			return err
		})
	}
}

// outputs yields stdout and stderr, except one that goes to /dev/null.
func (p *process) outputs() iter.Seq2[int, *os.File] {
	return func(yield func(int, *os.File) bool) {
		for output, file := range [...]*os.File{stdout: p.stdout, stderr: p.stderr} {
			if file != nil && !yield(output, file) {
				return
			}
		}
	}
}
