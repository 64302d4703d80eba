package relay

import (
	"errors"
	"io"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

const pipeSize = 1 << 20

// All of a user's pipes share 64 MiB by default. Past that, each new one is tiny, in any program (pipe(7)).
var pipeQuota = NewQuota(4)

// pipe moves bytes from one socket to another without copying them (splice(2)).
type pipe struct{ read, write int }

// openPipe returns nil if there is none to be had.
func openPipe() *pipe {
	if !pipeQuota.Take(1) {
		return nil
	}
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		pipeQuota.Return(1)
		return nil
	}
	_, _ = unix.FcntlInt(uintptr(ends[0]), unix.F_SETPIPE_SZ, pipeSize) // a smaller pipe is only slower
	return &pipe{read: ends[0], write: ends[1]}
}

func (p *pipe) close() {
	unix.Close(p.read)
	unix.Close(p.write)
	pipeQuota.Return(1)
}

// splice goes on until an error, which may be io.EOF. It reads only when the
// pipe is empty, so a read deadline loses nothing.
func (p *pipe) splice(to, from *net.TCPConn) error {
	source, err := from.SyscallConn()
	if err != nil {
		return err
	}
	sink, err := to.SyscallConn()
	if err != nil {
		return err
	}
	fill := func(socket int) (int, int) { return socket, p.write }
	drain := func(socket int) (int, int) { return p.read, socket }
	for {
		held, err := spliceOnce(source.Read, fill)
		if err != nil {
			return err
		}
		if held == 0 {
			return io.EOF
		}
		for held > 0 {
			n, err := spliceOnce(sink.Write, drain)
			if err != nil {
				return err
			}
			held -= n
		}
	}
}

// spliceOnce moves what it can, once the socket is ready. whenReady is the Read or Write of its syscall.RawConn.
func spliceOnce(whenReady func(func(uintptr) bool) error, ends func(socket int) (from, to int)) (int64, error) {
	var moved int64
	var spliceErr error
	err := whenReady(func(socket uintptr) (done bool) {
		from, to := ends(int(socket))
		for {
			moved, spliceErr = unix.Splice(from, nil, to, nil, pipeSize, unix.SPLICE_F_NONBLOCK)
			if !errors.Is(spliceErr, unix.EINTR) {
				return !errors.Is(spliceErr, unix.EAGAIN)
			}
		}
	})
	if err != nil {
		return 0, err
	}
	return moved, os.NewSyscallError("splice", spliceErr)
}
