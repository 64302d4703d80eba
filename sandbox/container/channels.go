package container

import (
	"io"
	"iter"
	"os"

	"crib/internal/guard"
	"crib/stream"
)

// The two outputs of a process.
const (
	stdout = iota
	stderr
)

var channelNames = [...]string{stdout: "stdout", stderr: "stderr"}

func sink(stdio stream.Stdio, channel int) io.Writer {
	if w := [...]io.Writer{stdout: stdio.Stdout, stderr: stdio.Stderr}[channel]; w != nil {
		return w
	}
	return io.Discard
}

func writeTo(w io.Writer) func([]byte) error {
	return func(data []byte) error {
		return guard.Run(func() error {
			_, err := w.Write(data)
			return err
		})
	}
}

// outputs yields the channels that do not go to /dev/null.
func (p *process) outputs() iter.Seq2[int, *os.File] {
	return func(yield func(int, *os.File) bool) {
		for channel, file := range [...]*os.File{stdout: p.stdout, stderr: p.stderr} {
			if file != nil && !yield(channel, file) {
				return
			}
		}
	}
}
