package cri

import (
	"bytes"
	"context"
	"runtime/debug"
	"time"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/internal/cause"
	"crib/sandbox/api"
)

const (
	// maxCaptured limits stdout and stderr together, so that the reply fits the 16 MiB that CRI clients accept.
	maxCaptured = 16<<20 - 1<<10
	// At most maxLargeCaptures calls at a time hold more than smallCapture. A probe never waits for them.
	smallCapture     = 256 << 10
	maxLargeCaptures = 16
	// Output is kept in blocks, since one slice that grew would leave several times its size as garbage.
	blockSize = 32 << 10
)

// largeCaptures has an element for each call that holds more than smallCapture.
var largeCaptures = make(chan struct{}, maxLargeCaptures)

// ExecSync runs a command to its end, and returns its output. The kubelet uses it for probes.
func (r *Runtime) ExecSync(ctx context.Context, request *cri.ExecSyncRequest) (*cri.ExecSyncResponse, error) {
	exec, err := r.execRequest(request.GetContainerId(), request.GetCmd())
	if err != nil {
		return nil, err
	}
	exec.Timeout = seconds(request.GetTimeout())
	output := &capture{ctx: ctx}
	if exec.Timeout > 0 {
		output.timedOut = time.After(exec.Timeout)
	}
	defer output.release()
	stdout, stderr := output.writers()
	code, err := api.ExecSync.Do(ctx, r.node, exec, stdout, stderr)
	if err != nil {
		return nil, err
	}
	return &cri.ExecSyncResponse{Stdout: stdout.own.join(), Stderr: stderr.own.join(), ExitCode: int32(code)}, nil
}

// capture collects stdout and stderr. Either may fill all of maxCaptured, but gives up to
// half of it back when the other needs it: a flood on stdout leaves room for the error message after it.
type capture struct {
	ctx            context.Context
	timedOut       <-chan time.Time // nil without a timeout
	stdout, stderr blocks
	large          bool // it has an element in largeCaptures
}

// captureWriter writes one of the two outputs to a capture.
type captureWriter struct {
	*capture
	own, other *blocks
}

func (c *capture) writers() (stdout, stderr captureWriter) {
	return captureWriter{c, &c.stdout, &c.stderr}, captureWriter{c, &c.stderr, &c.stdout}
}

func (w captureWriter) Write(data []byte) (int, error) {
	if !w.large && w.own.size+w.other.size+len(data) > smallCapture {
		if err := w.becomeLarge(); err != nil {
			return 0, err
		}
	}
	room := max(maxCaptured-w.other.size, maxCaptured/2) - w.own.size
	w.own.add(data[:min(len(data), room)])
	w.other.truncate(maxCaptured - w.own.size)
	return len(data), nil
}

// becomeLarge waits for a turn. Meanwhile the command blocks on its output.
func (c *capture) becomeLarge() error {
	select {
	case largeCaptures <- struct{}{}:
		c.large = true
		debug.FreeOSMemory() // the replies of earlier calls
		return nil
	case <-c.timedOut:
		return cause.Timeout.Errorf("the command timed out while %d others were each writing over %d KiB",
			maxLargeCaptures, smallCapture>>10)
	case <-c.ctx.Done():
		return context.Cause(c.ctx)
	}
}

// release ends a large capture's turn. Its output has been copied once, from the blocks to the response, and gRPC
// is about to copy it again. Freeing the blocks first keeps that to two copies at a time.
func (c *capture) release() {
	if c.large {
		c.stdout, c.stderr = blocks{}, blocks{}
		debug.FreeOSMemory()
		<-largeCaptures
	}
}

// blocks is one output. Each block but the last holds blockSize bytes.
type blocks struct {
	list [][]byte
	size int
}

func (b *blocks) add(data []byte) {
	for len(data) > 0 {
		used := b.size % blockSize
		if used == 0 {
			b.list = append(b.list, make([]byte, 0, min(b.size, blockSize))) // the first starts small
		}
		n := min(len(data), blockSize-used)
		last := &b.list[len(b.list)-1]
		*last = append(*last, data[:n]...)
		b.size += n
		data = data[n:]
	}
}

func (b *blocks) truncate(size int) {
	if size >= b.size {
		return
	}
	count := (size + blockSize - 1) / blockSize
	clear(b.list[count:])
	b.list, b.size = b.list[:count], size
	if rest := size % blockSize; rest > 0 {
		b.list[count-1] = b.list[count-1][:rest]
	}
}

func (b *blocks) join() []byte { return bytes.Join(b.list, nil) }
