package container

import (
	"context"
	"sync"
	"time"

	"crib/internal/cause"
	"crib/sandbox/api"
	"crib/stream"
)

// maxCaptured is shared by both streams, so that the reply fits the 16 MiB that CRI clients accept.
const maxCaptured = 16<<20 - 1<<10

// ExecSync runs a command and returns its output, less whatever is past the limit.
func (c *Container) ExecSync(ctx context.Context, command []string, timeout time.Duration) (api.ExecResult, error) {
	running := ctx
	if timeout > 0 {
		var cancel func()
		running, cancel = context.WithTimeoutCause(ctx, timeout, cause.Timeout.Errorf("command %q timed out after %v", command, timeout))
		defer cancel()
	}
	var output capture
	code, err := c.exec(ctx, running, command, stream.Stdio{Stdout: captured{&output, stdout}, Stderr: captured{&output, stderr}})
	if err != nil {
		return api.ExecResult{}, err
	}
	return api.ExecResult{Stdout: output.data[stdout], Stderr: output.data[stderr], ExitCode: code}, nil
}

// capture lets either stream use the whole limit, but never at the cost of the
// other's half: a flood on stdout leaves room for the error message after it.
type capture struct {
	mu   sync.Mutex
	data [2][]byte
}

type captured struct {
	*capture
	channel int
}

func (w captured) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	own, other := &w.data[w.channel], &w.data[1-w.channel]
	room := max(maxCaptured-len(*other), maxCaptured/2) - len(*own)
	*own = append(*own, data[:min(len(data), room)]...)
	*other = (*other)[:min(len(*other), maxCaptured-len(*own))]
	return len(data), nil
}
