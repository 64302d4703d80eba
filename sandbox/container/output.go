package container

import (
	"errors"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"crib/internal/guard"
)

const (
	// outputTimeout is how long after a process's exit its children may still add to its output.
	outputTimeout = 500 * time.Millisecond
	// maxPipeSize is the most that a pipe can hold: the kernel's default pipe-max-size.
	maxPipeSize = 1 << 20
	// largeTransfer is the size of a read or write from which it pays to grow the pipe.
	largeTransfer = 32 << 10
	readSize      = 256 << 10
)

var readBuffers = sync.Pool{New: func() any { return new([readSize]byte) }}

// copyOutput passes a process's stdout or stderr to write, and takes care of closing it.
//
// It cannot wait for end of file, since a background child may hold the pipe open for
// ever. Nor can it stop at the exit, since a slow client may have left the pipe
// full. So once the process has exited and outputTimeout has passed, it copies
// what the pipe holds at that moment, and returns.
func copyOutput(output *os.File, exited <-chan struct{}, write func([]byte) error) error {
	finished := make(chan struct{})
	defer close(finished)
	guard.Go(func() {
		select {
		case <-exited:
			_ = output.SetReadDeadline(time.Now().Add(outputTimeout))
		case <-finished:
		}
	})

	err := copyUntilError(output, write)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = drain(output, write)
	}
	if errors.Is(err, io.EOF) {
		return output.Close()
	}
	guard.Go(func() { discard(output) })
	return err
}

// copyUntilError copies until end of file, the read deadline, or a failure.
func copyUntilError(output *os.File, write func([]byte) error) error {
	grown := false
	for {
		n, err := copyOnce(output, true, write)
		if n >= largeTransfer && !grown {
			growPipe(output)
			grown = true
		}
		if err != nil {
			return err
		}
	}
}

// drain copies what the pipe holds, without waiting for more. It stops after
// maxPipeSize bytes, since a background child could keep filling the pipe.
func drain(output *os.File, write func([]byte) error) error {
	if err := output.SetReadDeadline(time.Time{}); err != nil {
		return err
	}
	for copied := 0; copied < maxPipeSize; {
		n, err := copyOnce(output, false, write)
		if errors.Is(err, errEmpty) {
			return nil
		}
		if err != nil {
			return err
		}
		copied += n
	}
	return nil
}

// growPipe enlarges a pipe's buffer, so that each wake-up moves more data. It is only for busy pipes, since
// the kernel limits the total size of a user's pipes. Past that limit, or on a terminal, it does nothing.
func growPipe(pipe *os.File) {
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, readSize) })
	}
}

var errEmpty = errors.New("nothing to read")

// copyOnce reads once and writes what it got. If there is no data, it waits or else returns errEmpty.
// It holds no buffer while it waits, so a quiet container costs no memory here.
func copyOnce(output *os.File, wait bool, write func([]byte) error) (n int, err error) {
	raw, err := output.SyscallConn()
	if err != nil {
		return 0, err
	}
	var buffer *[readSize]byte
	// Each time the function returns false, Read waits until the file is readable and calls it again.
	waitErr := raw.Read(func(fd uintptr) bool {
		buffer = readBuffers.Get().(*[readSize]byte)
		n, err = syscall.Read(int(fd), buffer[:])
		if n <= 0 {
			readBuffers.Put(buffer)
		}
		return !wait || !errors.Is(err, syscall.EAGAIN)
	})
	if waitErr != nil {
		return 0, waitErr
	}
	switch {
	case n > 0:
		defer readBuffers.Put(buffer)
		return n, write(buffer[:n])
	case errors.Is(err, syscall.EAGAIN):
		return 0, errEmpty
	case errors.Is(err, syscall.EINTR):
		return 0, nil
	case err == nil, errors.Is(err, syscall.EIO): // a terminal gives EIO in place of end of file
		return 0, io.EOF
	}
	return 0, err
}

// discard reads and drops the rest of the output, then closes it. Closing at once
// would kill a background child with SIGPIPE at its next write.
func discard(output *os.File) {
	defer output.Close()
	for {
		_, err := io.Copy(io.Discard, output)
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return
		}
		// The deadline was meant for copyOutput.
		if err := output.SetReadDeadline(time.Time{}); err != nil {
			return
		}
	}
}
