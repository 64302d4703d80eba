package container

import (
	"context"
	"sync"
	"time"

	"crib/internal/cause"
	"crib/sandbox/api"
	"crib/stream"
)

// maxCaptured limits stdout and stderr together, so that the reply fits the 16 MiB that CRI clients accept.
const maxCaptured = 16<<20 - 1<<10

// ExecSync runs a command and returns its output, cut off at maxCaptured. A timeout of 0 means none.
func (c *Container) ExecSync(ctx context.Context, command []string, timeout time.Duration) (api.ExecResult, error) {
	runCtx := ctx
	if timeout > 0 {
		var cancel func()
		timedOut := cause.Timeout.Errorf("command %q timed out after %v", command, timeout)
		runCtx, cancel = context.WithTimeoutCause(ctx, timeout, timedOut)
		defer cancel()
	}
	var output capture
	stdio := stream.Stdio{Stdout: captureWriter{&output, stdout}, Stderr: captureWriter{&output, stderr}}
	code, err := c.exec(ctx, runCtx, command, stdio)
	if err != nil {
		return api.ExecResult{}, err
	}
	return api.ExecResult{Stdout: output.data[stdout], Stderr: output.data[stderr], ExitCode: code}, nil
}

// capture collects stdout and stderr. Either may fill all of maxCaptured, but gives up to
// half of it back when the other needs it: a flood on stdout leaves room for the error message after it.
type capture struct {
	mu   sync.Mutex
	data [2][]byte
}

// captureWriter writes one of the two outputs to a capture.
type captureWriter struct {
	*capture
	output int
}

func (w captureWriter) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	own, other := &w.data[w.output], &w.data[1-w.output]
	room := max(maxCaptured-len(*other), maxCaptured/2) - len(*own)
	*own = append(*own, data[:min(len(data), room)]...)
	*other = (*other)[:min(len(*other), maxCaptured-len(*own))]
	return len(data), nil
}
