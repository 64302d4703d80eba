package nodenet

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"crib/internal/nstest"
	"crib/internal/thread"
	"crib/net/internal/namespace"
)

// The tests' own namespace plays the user's network, and has no route out.
func TestMain(m *testing.M) { nstest.Main(m) }

const patience = 20 * time.Second

var (
	lan       = netip.MustParseAddr("192.0.2.1")
	linkLocal = netip.MustParseAddr("169.254.77.77")
	wildcard  = netip.IPv4Unspecified()
)

// prepareUser gives the user two addresses, and an /etc that tests may write.
var prepareUser = sync.OnceValue(func() error {
	for _, address := range []netip.Addr{lan, linkLocal} {
		if err := netlink.AddrAdd(namespace.Loopback(), &netlink.Addr{IPNet: namespace.Single(address)}); err != nil {
			return err
		}
	}
	return unix.Mount("tmpfs", "/etc", "tmpfs", 0, "")
})

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var lastPort atomic.Uint32

// freePort is below the ephemeral ports, and is used by no other test.
func freePort() uint16 { return uint16(10000 + lastPort.Add(1)) }

func at(address netip.Addr, port uint16) netip.AddrPort { return netip.AddrPortFrom(address, port) }

func newNamespace(t testing.TB) *namespace.Net {
	t.Helper()
	path := filepath.Join(t.TempDir(), "net")
	check(t, os.WriteFile(path, nil, 0o600))
	check(t, thread.Disposable(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return err
		}
		return unix.Mount("/proc/thread-self/ns/net", path, "", unix.MS_BIND, "")
	}))
	t.Cleanup(func() { check(t, unix.Unmount(path, unix.MNT_DETACH)) })
	return openNamespace(t, path)
}

func openNamespace(t testing.TB, path string) *namespace.Net {
	t.Helper()
	opened, err := namespace.Open(path)
	check(t, err)
	t.Cleanup(func() { opened.Close() })
	return opened
}

func user(t testing.TB) *namespace.Net { return openNamespace(t, "/proc/self/ns/net") }

func newNetwork(t testing.TB, allowHostLoopback bool) *Network {
	t.Helper()
	check(t, prepareUser())
	n, err := Start(Options{Namespace: newNamespace(t).Path(), AllowHostLoopback: allowHostLoopback})
	check(t, err)
	return n
}

type pod struct {
	*namespace.Net
	link *Link
}

func newPod(t testing.TB, n *Network, published ...Port) pod {
	t.Helper()
	inside := newNamespace(t)
	link, err := n.Connect(inside.Path(), published)
	check(t, err)
	t.Cleanup(link.Close)
	return pod{inside, link}
}

func serveTCP(t testing.TB, in *namespace.Net, address netip.AddrPort, serve func(*net.TCPConn)) {
	t.Helper()
	listener, err := in.ListenTCP(address)
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				serve(conn.(*net.TCPConn))
			}()
		}
	}()
}

// echo serves both protocols. Over TCP it answers only after a half-close.
func echo(t testing.TB, in *namespace.Net, address netip.AddrPort) {
	t.Helper()
	serveTCP(t, in, address, func(conn *net.TCPConn) {
		if request, err := io.ReadAll(conn); err == nil {
			_, _ = conn.Write(request)
		}
	})
	udp, err := in.ListenUDP(address)
	check(t, err)
	t.Cleanup(func() { udp.Close() })
	go func() {
		buffer := make([]byte, 1<<16)
		for {
			n, from, err := udp.ReadFromUDPAddrPort(buffer)
			if err != nil {
				return
			}
			_, _ = udp.WriteToUDPAddrPort(buffer[:n], from)
		}
	}()
}

func dial(from *namespace.Net, protocol string, to netip.AddrPort) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	conn, err := from.Dial(ctx, protocol, to)
	if err != nil {
		return nil, err
	}
	return conn, conn.SetDeadline(time.Now().Add(patience))
}

func exchange(from *namespace.Net, protocol string, to netip.AddrPort, request []byte) ([]byte, error) {
	conn, err := dial(from, protocol, to)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if _, err := conn.Write(request); err != nil {
		return nil, err
	}
	if tcp, ok := conn.(*net.TCPConn); ok {
		if err := tcp.CloseWrite(); err != nil {
			return nil, err
		}
		return io.ReadAll(tcp)
	}
	reply := make([]byte, 1<<16)
	n, err := conn.Read(reply)
	return reply[:n], err
}

var protocols = []string{"tcp", "udp"}

func wantEcho(t testing.TB, from *namespace.Net, to netip.AddrPort) {
	t.Helper()
	for _, protocol := range protocols {
		wantEchoOf(t, from, protocol, to, []byte("hello"))
	}
}

func wantEchoOf(t testing.TB, from *namespace.Net, protocol string, to netip.AddrPort, request []byte) {
	t.Helper()
	if reply, err := exchange(from, protocol, to, request); err != nil || !bytes.Equal(reply, request) {
		t.Errorf("%s to %s: sent %d bytes, got %d that differ or fail: %v", protocol, to, len(request), len(reply), err)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out waiting until", what)
		}
	}
}

func bothProtocols(hostIP netip.Addr, host uint16) []Port {
	return []Port{toPort80("tcp", hostIP, host), toPort80("udp", hostIP, host)}
}

func toPort80(protocol string, hostIP netip.Addr, host uint16) Port {
	return Port{Protocol: protocol, HostIP: hostIP, Host: host, Pod: 80}
}
