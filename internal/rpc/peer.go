package rpc

import (
	"cmp"
	"context"
	"syscall"

	"golang.org/x/sys/unix"
)

// ListenerPID returns the pid of the process that listens on a unix socket, as
// the caller's PID namespace numbers it. Unlike a pid file, it cannot be stale.
func ListenerPID(ctx context.Context, socket string) (int, error) {
	conn, err := NewClient(socket).dial(ctx)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	return PeerPID(conn)
}

// PeerPID returns the pid at the other end, or 0 if that process is outside the caller's PID namespace.
func PeerPID(conn syscall.Conn) (int, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	var credentials *unix.Ucred
	controlErr := raw.Control(func(fd uintptr) {
		credentials, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	})
	if err := cmp.Or(controlErr, err); err != nil {
		return 0, err
	}
	return int(credentials.Pid), nil
}
