// Package namespace works inside a network namespace from a process that lives in another.
//
// A socket stays in the namespace in which it was created. So a thread enters the namespace
// only to create the socket, and then any goroutine can use it. Read namespace.go first.
package namespace

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"
	"syscall"

	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"

	"crib/internal/guard"
	"crib/internal/thread"
)

// Net is an open network namespace.
type Net struct {
	path   string
	handle netns.NsHandle
	// resident takes work for a thread that stays in the namespace. It is nil until KeepThread.
	resident chan func()
}

// Open opens the network namespace at path.
func Open(path string) (*Net, error) {
	handle, err := netns.GetFromPath(path)
	if err != nil {
		return nil, fmt.Errorf("open network namespace %s: %w", path, err)
	}
	return &Net{path: path, handle: handle}, nil
}

// New makes a network namespace, which lasts until it is closed.
func New() (*Net, error) {
	n := &Net{path: "(unnamed)"}
	err := thread.Pooled(func() (err error) {
		n.handle, err = netns.New()
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("create a network namespace: %w", err)
	}
	return n, nil
}

func (n *Net) Path() string { return n.path }
func (n *Net) FD() int      { return int(n.handle) }
func (n *Net) Close() error { return n.handle.Close() }

// Do runs f inside the namespace. Goroutines that f starts run outside it.
// It has only a few threads, so f must neither wait for a peer nor call Do.
func (n *Net) Do(f func() error) error { return thread.Pooled(n.inside(f)) }

// inside returns a function that moves its thread into the namespace, and then calls f.
func (n *Net) inside(f func() error) func() error {
	return func() error {
		if err := netns.Set(n.handle); err != nil {
			return fmt.Errorf("enter network namespace %s: %w", n.path, err)
		}
		return f()
	}
}

// KeepThread leaves a thread in the namespace for as long as the process lasts, which then creates
// all its sockets. So they need not wait for one of Do's threads.
func (n *Net) KeepThread() error {
	work, entered := make(chan func()), make(chan struct{})
	failed := guard.Start(func() error {
		return thread.Disposable(n.inside(func() error {
			close(entered)
			for f := range work {
				f()
			}
			return nil
		}))
	})
	select {
	case err := <-failed:
		return err
	case <-entered:
		n.resident = work
		return nil
	}
}

// Dial connects from inside the namespace.
//
// Dialling within Do would hold one of its threads until the peer answers. So Dial
// lets Go create a socket as usual, and before it connects, replaces it with one from the namespace (dup3(2)).
func (n *Net) Dial(ctx context.Context, protocol string, to netip.AddrPort) (net.Conn, error) {
	family, kind := unix.AF_INET6, unix.SOCK_STREAM
	if to.Addr().Unmap().Is4() {
		family = unix.AF_INET
	}
	if protocol == "udp" {
		kind = unix.SOCK_DGRAM
	}
	dialer := net.Dialer{Control: func(_, _ string, outer syscall.RawConn) error {
		inner, err := open(n, func() (int, error) {
			return unix.Socket(family, kind|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
		})
		if err != nil {
			return err
		}
		defer unix.Close(inner)
		var dupErr error
		replace := func(fd uintptr) { dupErr = unix.Dup3(inner, int(fd), unix.O_CLOEXEC) }
		if err := outer.Control(replace); err != nil {
			return err
		}
		return dupErr
	}}
	return dialer.DialContext(ctx, protocol, to.String())
}

func (n *Net) ListenTCP(at netip.AddrPort) (net.Listener, error) {
	return open(n, func() (net.Listener, error) { return net.Listen("tcp", at.String()) })
}

func (n *Net) ListenUDP(at netip.AddrPort) (*net.UDPConn, error) {
	return open(n, func() (*net.UDPConn, error) { return net.ListenUDP("udp", net.UDPAddrFromAddrPort(at)) })
}

// open returns the socket that create makes inside n.
func open[Socket any](n *Net, create func() (Socket, error)) (socket Socket, err error) {
	run := func() (err error) {
		socket, err = create()
		return err
	}
	if n.resident == nil {
		err = n.Do(run)
		return socket, err
	}
	done := make(chan error, 1)
	n.resident <- func() { done <- guard.Run(run) }
	err = <-done
	return socket, err
}

// Sysctl sets a net.* parameter in the calling thread's namespace.
func Sysctl(name, value string) error {
	if err := os.WriteFile("/proc/sys/"+strings.ReplaceAll(name, ".", "/"), []byte(value), 0); err != nil {
		return fmt.Errorf("set %s: %w", name, err)
	}
	return nil
}

// HardwareAddr derives a locally administered Ethernet address from an IPv4
// address, so that the two ends of a link know each other without ARP.
func HardwareAddr(address netip.Addr) net.HardwareAddr {
	return append(net.HardwareAddr{0x02, 0xcb}, address.AsSlice()...)
}
