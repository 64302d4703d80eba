// Package unotify answers some of another program's system calls in place of the kernel. See seccomp_unotify(2).
//
//	the program --system call--> the filter --any other call--> the kernel
//	                                 |                              ^
//	                                 +--> a Handler --Continue------+
//	                                          +--Return...--> the program
//
// It needs no privilege and no ptrace, so a debugger can still attach to the program. It is no
// security boundary. Read unotify.go first, which installs the filter, then call.go.
package unotify

import (
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"crib/internal/guard"
	"crib/internal/thread"
)

// Handler may answer a call. If it returns without doing so, the kernel does the call as usual.
type Handler func(*Call) error

// Intercept sends to each handler the system call with its number, if the calling thread makes it, or
// a process that the thread starts from now on. The thread must be locked to its goroutine for good,
// and have CAP_SYS_ADMIN in its user namespace. The handlers run until all of those have ended.
func Intercept(handlers map[int32]Handler) error {
	fd, err := install(handlers)
	if err != nil {
		return err
	}
	l := &listener{fd: fd, handlers: handlers}
	guard.Go(l.serve)
	return nil
}

// Check returns the reason why Intercept cannot work in this process, if there is one.
func Check() error {
	return thread.Disposable(func() error {
		if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil { // in place of CAP_SYS_ADMIN
			return err
		}
		fd, err := install(nil)
		if err != nil {
			return err
		}
		return unix.Close(fd)
	})
}

// install returns the descriptor on which the filter's notifications arrive.
func install(handlers map[int32]Handler) (int, error) {
	const (
		load, jumpIfEqual        = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
		numberOffset, archOffset = 0, 4 // in struct seccomp_data
		thirdArgumentOffset      = 32
	)
	arch := uint32(unix.AUDIT_ARCH_X86_64)
	if runtime.GOARCH == "arm64" {
		arch = unix.AUDIT_ARCH_AARCH64
	}
	allow := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}
	notify := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_USER_NOTIF}
	filter := []unix.SockFilter{
		{Code: load, K: archOffset},
		{Code: jumpIfEqual, K: arch, Jt: 1},
		allow, // a 32-bit program has other numbers
		// A Go program binds a netlink socket for each look at the network's interfaces, which should not wait
		// for a handler. A filter cannot read the address, so it goes by its size.
		{Code: load, K: numberOffset},
		{Code: jumpIfEqual, K: unix.SYS_BIND, Jf: 3},
		{Code: load, K: thirdArgumentOffset},
		{Code: jumpIfEqual, K: unix.SizeofSockaddrNetlink, Jf: 1},
		allow,
		{Code: load, K: numberOffset},
	}
	for number := range handlers {
		filter = append(filter, unix.SockFilter{Code: jumpIfEqual, K: uint32(number), Jf: 1}, notify)
	}
	filter = append(filter, allow)

	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	// Without SPEC_ALLOW, some kernels slow a filtered program down to protect it from Spectre.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	switch errno {
	case 0:
		return int(fd), nil
	case unix.EBUSY:
		return 0, errors.New("the host intercepts system calls with seccomp already, and Linux lets only one program do so")
	default:
		return 0, fmt.Errorf("install a seccomp filter: %w", errno)
	}
}

type listener struct {
	fd       int
	handlers map[int32]Handler
	// answering is held from the check that a call still waits until its answer. A signal makes the
	// program withdraw a call and repeat it. If the repeat were answered in between, the program
	// would run on while the first answer is written to memory that it has put to other use.
	answering sync.Mutex
}

// serve handles each call on a goroutine of its own, so that a slow one holds up no other.
func (l *listener) serve() {
	defer unix.Close(l.fd)
	var calls sync.WaitGroup
	defer calls.Wait()
	for {
		ready := []unix.PollFd{{Fd: int32(l.fd), Events: unix.POLLIN}}
		if _, err := unix.Poll(ready, -1); err != nil {
			continue // a signal
		}
		if ready[0].Revents&unix.POLLHUP != 0 {
			return // no process has the filter any more
		}
		c := &Call{listener: l}
		if _, err := ioctl(l.fd, unix.SECCOMP_IOCTL_NOTIF_RECV, &c.notification); err != nil {
			continue // withdrawn
		}
		calls.Go(guard.Func(func() { l.handle(c) }))
	}
}

func (l *listener) handle(c *Call) {
	defer c.proceedUnlessAnswered()
	err := l.handlers[c.Number](c)
	if err != nil && c.waits() {
		slog.Warn("a system call is left to the kernel", "number", c.Number, "error", err)
	}
}

func ioctl[T any](fd int, request uintptr, argument *T) (int, error) {
	result, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(argument)))
	if errno != 0 {
		return 0, errno
	}
	return int(result), nil
}
