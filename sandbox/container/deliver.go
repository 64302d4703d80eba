package container

import (
	"errors"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// lingerTime is how long after a process's exit its children may still add to its output.
	lingerTime = 500 * time.Millisecond
	// maxPipeSize is the most that a pipe can hold: the kernel's default pipe-max-size.
	maxPipeSize = 1 << 20
	// busyPipe is a read or write so large that the pipe is worth widening.
	busyPipe = 32 << 10
	readSize = 256 << 10
)

var readBuffers = sync.Pool{New: func() any { return new([readSize]byte) }}

// deliver passes one output of a process to write, and closes it in the end.
//
// It cannot wait for end of file, since a background child may hold the pipe for
// ever. Nor can it stop at the exit, since a slow client may have left the pipe
// full. So once the process has exited and lingerTime has passed, it delivers
// what the pipe holds at that moment, and returns.
func deliver(output *os.File, exited <-chan struct{}, write func([]byte) error) error {
	finished := make(chan struct{})
	defer close(finished)
	go func() {
		select {
		case <-exited:
			_ = output.SetReadDeadline(time.Now().Add(lingerTime))
		case <-finished:
		}
	}()

	var err error
	for n, widened := 0, false; err == nil; {
		if n, err = forward(output, true, write); n >= busyPipe && !widened {
			widen(output)
			widened = true
		}
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = output.SetReadDeadline(time.Time{})
		for n, left := 0, maxPipeSize; err == nil && left > 0; left -= n {
			n, err = forward(output, false, write)
		}
	}
	if errors.Is(err, io.EOF) {
		return output.Close()
	}
	go discard(output)
	if errors.Is(err, errEmpty) {
		return nil
	}
	return err
}

// widen lets more pass at each wake-up. Only busy pipes get that, since the kernel
// limits the size of all a user's pipes together. Past that, or on a terminal, it does nothing.
func widen(pipe *os.File) {
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, readSize) })
	}
}

var errEmpty = errors.New("nothing to read")

// forward reads once and writes what it got. It takes a buffer only when there
// is data, so a quiet container holds none.
func forward(output *os.File, wait bool, write func([]byte) error) (n int, err error) {
	raw, err := output.SyscallConn()
	if err != nil {
		return 0, err
	}
	var buffer *[readSize]byte
	if waitErr := raw.Read(func(fd uintptr) bool {
		buffer = readBuffers.Get().(*[readSize]byte)
		if n, err = syscall.Read(int(fd), buffer[:]); n <= 0 {
			readBuffers.Put(buffer)
		}
		return !wait || !errors.Is(err, syscall.EAGAIN)
	}); waitErr != nil {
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
	case err == nil, errors.Is(err, syscall.EIO): // EIO is how a terminal ends
		return 0, io.EOF
	}
	return 0, err
}

// discard keeps reading for a background child, whom a closed pipe would kill with SIGPIPE.
func discard(output *os.File) {
	defer output.Close()
	for {
		_, err := io.Copy(io.Discard, output)
		if !errors.Is(err, os.ErrDeadlineExceeded) || output.SetReadDeadline(time.Time{}) != nil {
			return
		}
	}
}
