package nodenet

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"strings"
	"testing"

	"github.com/vishvananda/netlink"

	"crib/net/internal/namespace"
)

func TestPublishedPorts(t *testing.T) {
	t.Parallel()
	n, port := newNetwork(t, false), freePort()
	// The same port each time, since Close must have freed it.
	for _, hostIP := range []netip.Addr{{}, wildcard, netip.IPv6Unspecified()} {
		p := newPod(t, n, bothProtocols(hostIP, port)...)
		echo(t, p.Net, at(wildcard, 80))
		wantEcho(t, user(t), at(localhost, port))
		wantEchoOf(t, user(t), "udp", at(localhost, port), nil)
		wantEcho(t, n.node, at(localhost, port))
		wantEcho(t, p.Net, at(n.Addresses().Node, port))
		wantRefused(t, user(t), at(lan, port))
		p.link.Close()
		wantRefused(t, user(t), at(localhost, port))
		wantRefused(t, n.node, at(localhost, port))
	}
}

func TestPodsShareAPortOnDifferentAddresses(t *testing.T) {
	t.Parallel()
	n, port := newNetwork(t, false), freePort()
	for _, hostIP := range []netip.Addr{lan, localhost, n.Addresses().Node} {
		wantRefused(t, user(t), at(localhost.Next(), port))
		p := newPod(t, n, bothProtocols(hostIP, port)...)
		echo(t, p.Net, at(wildcard, 80))
		wantEcho(t, n.node, at(hostIP, port))
		if hostIP != n.Addresses().Node {
			wantEcho(t, user(t), at(hostIP, port))
		}
	}
}

func TestBadPortsLeaveNothing(t *testing.T) {
	t.Parallel()
	n, good, inside := newNetwork(t, false), freePort(), newNamespace(t)
	for _, bad := range []Port{
		toPort80("tcp", wildcard, 0), toPort80("7", wildcard, freePort()), {Protocol: "udp", Host: freePort()},
	} {
		if _, err := n.Connect(inside.Path(), append(bothProtocols(wildcard, good), bad)); !errors.Is(err, ErrInvalidPort) {
			t.Errorf("%+v: got %v", bad, err)
		}
	}
	wantRefused(t, user(t), at(localhost, good))
	link, err := n.Connect(inside.Path(), bothProtocols(wildcard, good))
	check(t, err)
	link.Close()
}

// Not parallel, since it counts the process's threads.
func TestStalledTargetHoldsNoThreads(t *testing.T) {
	n, port := newNetwork(t, false), freePort()
	p := newPod(t, n, toPort80("tcp", wildcard, port))
	// Without its address the pod drops what it is sent.
	check(t, p.Do(func() error {
		eth0, err := netlink.LinkByName("eth0")
		if err != nil {
			return err
		}
		return netlink.AddrDel(eth0, &netlink.Addr{IPNet: namespace.Single(p.link.Address())})
	}))
	threads := func() int {
		tasks, err := os.ReadDir("/proc/self/task")
		check(t, err)
		return len(tasks)
	}
	const clients = 300
	before := threads()
	for range clients {
		conn, err := net.Dial("tcp", at(localhost, port).String())
		check(t, err)
		conn.Close()
	}
	eventually(t, "every dial is waiting", func() bool {
		var sockets []byte
		check(t, n.node.Do(func() (err error) {
			sockets, err = os.ReadFile("/proc/thread-self/net/tcp")
			return err
		}))
		return strings.Count(string(sockets), ":0050 02 ") >= clients // port 80, SYN_SENT
	})
	if added := threads() - before; added >= clients*2/3 {
		t.Errorf("%d waiting connections took %d threads", clients, added)
	}
}

func TestPublishLeadsToListen(t *testing.T) {
	t.Parallel()
	n, port := newNetwork(t, false), freePort()
	listener, err := n.Listen(at(localhost, 443))
	check(t, err)
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_, _ = conn.Write([]byte("node"))
			conn.Close()
		}
	}()
	published, err := n.Publish(at(wildcard, port), listener.Addr().(*net.TCPAddr).AddrPort(), "tcp")
	check(t, err)
	if reply, err := exchange(user(t), "tcp", at(localhost, port), nil); string(reply) != "node" {
		t.Errorf("got %q, %v", reply, err)
	}
	wantRefused(t, user(t), at(lan, port))
	check(t, published.Close())
	wantRefused(t, user(t), at(localhost, port))
}

func BenchmarkUserToPod(b *testing.B) {
	port := freePort()
	p := newPod(b, newNetwork(b, false), Port{Protocol: "tcp", Host: port, Pod: 80})
	serveTCP(b, p.Net, at(wildcard, 80), func(conn *net.TCPConn) {
		for buffer := make([]byte, 128<<10); ; {
			if _, err := conn.Read(buffer); err != nil {
				return
			}
		}
	})
	conn, err := net.Dial("tcp", at(localhost, port).String())
	check(b, err)
	defer conn.Close()
	block := make([]byte, 128<<10)
	b.SetBytes(int64(len(block)))
	for b.Loop() {
		_, err := conn.Write(block)
		check(b, err)
	}
}
