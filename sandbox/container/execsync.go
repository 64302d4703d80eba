package container

import (
	"context"
	"io"
	"time"

	"crib/internal/cause"
	"crib/stream"
)

// ExecSync is Exec without input, and with a timeout, where 0 means none.
func (c *Container) ExecSync(
	ctx context.Context, command []string, timeout time.Duration, stdout, stderr io.Writer,
) (int, error) {
	runCtx := ctx
	if timeout > 0 {
		var cancel func()
		timedOut := cause.Timeout.Errorf("command %q timed out after %v", command, timeout)
		runCtx, cancel = context.WithTimeoutCause(ctx, timeout, timedOut)
		defer cancel()
	}
	return c.exec(ctx, runCtx, command, stream.Stdio{Stdout: stdout, Stderr: stderr})
}
