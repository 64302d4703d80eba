package nodenet

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"strings"
	"testing"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"crib/internal/thread"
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
		check(t, p.link.Close())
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
	n := newNetwork(t, false)
	good, byUser, byNode, byPod := freePort(), freePort(), freePort(), freePort()
	echo(t, user(t), at(localhost, byUser))
	echo(t, n.node, at(wildcard, byNode))
	newPod(t, n, bothProtocols(wildcard, byPod)...)
	inside := newNamespace(t)
	for _, protocol := range protocols {
		for port, want := range map[Port]error{
			{protocol, wildcard, byUser, 80}:       ErrPortTaken,
			{protocol, wildcard, byNode, 80}:       ErrPortTaken,
			{protocol, wildcard, byPod, 80}:        ErrPortTaken,
			{protocol, wildcard, good, 81}:         ErrPortTaken,
			{protocol, wildcard, 0, 80}:            ErrInvalidPort,
			{protocol, wildcard, freePort(), 0}:    ErrInvalidPort,
			{protocol, lan.Next(), freePort(), 80}: ErrInvalidPort,
			{"sctp", wildcard, freePort(), 80}:     ErrInvalidPort,
		} {
			if _, err := n.Connect(inside.Path(), append(bothProtocols(wildcard, good), port)); !errors.Is(err, want) {
				t.Errorf("%+v: got %v, want %v", port, err, want)
			}
		}
	}
	link, err := n.Connect(inside.Path(), bothProtocols(wildcard, good))
	check(t, err)
	check(t, link.Close())
}

func TestPrivilegedPortNamesTheFix(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, false)
	for _, protocol := range protocols {
		err := thread.Disposable(func() error {
			// The node has no rights in the user's network, where these tests have all.
			var none [2]unix.CapUserData
			if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
				return err
			}
			_, err := n.Publish(at(localhost, 80), at(localhost, 80), protocol)
			return err
		})
		if !errors.Is(err, ErrInvalidPort) || !strings.Contains(err.Error(), "sysctl net.ipv4.ip_unprivileged_port_start=80") {
			t.Errorf("%s: got %v", protocol, err)
		}
	}
}

// Not parallel, since it counts the process's threads.
func TestStalledTargetHoldsNoThreads(t *testing.T) {
	n, port := newNetwork(t, false), freePort()
	p := newPod(t, n, Port{"tcp", wildcard, port, 80})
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
