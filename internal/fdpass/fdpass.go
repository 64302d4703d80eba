// Package fdpass sends open files between processes over a unix socket. See SCM_RIGHTS in unix(7).
// It works on bare descriptors because a container's init uses it, and would start slower if it imported net or x/sys.
package fdpass

import (
	"errors"
	"os"
	"syscall"
)

// maxFiles is the most that one message carries: a process's stdio.
const maxFiles = 3

// Pair returns two connected sockets. ours honours deadlines; theirs blocks, and is for a child to inherit.
func Pair() (ours, theirs *os.File, err error) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	return Pollable(fds[0], "socket"), os.NewFile(uintptr(fds[1]), "socket"), nil
}

// Pollable takes over fd as a file that honours deadlines and whose Close ends a blocked Read.
func Pollable(fd int, name string) *os.File {
	_ = syscall.SetNonblock(fd, true) // fails only for a closed descriptor, as will the first Read
	return os.NewFile(uintptr(fd), name)
}

// Send sends one byte that carries fds, which may be none.
func Send(socket int, fds ...int) error {
	var rights []byte
	if len(fds) > 0 {
		rights = syscall.UnixRights(fds...)
	}
	return os.NewSyscallError("send descriptors", syscall.Sendmsg(socket, []byte{0}, rights, nil, 0))
}

// Reader is the reading half of syscall.RawConn.
type Reader interface {
	Read(func(fd uintptr) (done bool)) error
}

// Receive waits for one Send. It returns no descriptors if the sender hung up instead.
func Receive(socket Reader) ([]int, error) {
	control := make([]byte, syscall.CmsgSpace(4*maxFiles))
	var n, flags int
	var err error
	waitErr := socket.Read(func(fd uintptr) bool {
		_, n, flags, _, err = syscall.Recvmsg(int(fd), make([]byte, 1), control, syscall.MSG_CMSG_CLOEXEC)
		return !errors.Is(err, syscall.EAGAIN) && !errors.Is(err, syscall.EINTR)
	})
	if waitErr != nil {
		return nil, waitErr
	}
	if err != nil {
		return nil, os.NewSyscallError("receive descriptors", err)
	}
	fds, err := parseRights(control[:n])
	if flags&syscall.MSG_CTRUNC != 0 { // at the limit on open files, the kernel drops those that do not fit
		for _, fd := range fds {
			syscall.Close(fd)
		}
		return nil, os.NewSyscallError("receive descriptors", syscall.EMFILE)
	}
	return fds, err
}

func parseRights(control []byte) ([]int, error) {
	messages, err := syscall.ParseSocketControlMessage(control)
	if err != nil || len(messages) == 0 {
		return nil, err
	}
	return syscall.ParseUnixRights(&messages[0])
}
