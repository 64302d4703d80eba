package nodenet

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"crib/internal/cause"
	"crib/internal/thread"
)

// wantServed checks each of the pod's ports, at the addresses that its status gives.
func wantServed(t *testing.T, n *Network, p pod, problem error) {
	t.Helper()
	if len(p.link.Ports()) == 0 {
		t.Fatal("the pod has no ports")
	}
	for _, status := range p.link.Ports() {
		if !errors.Is(status.Problem, problem) || status.OnNode.Port() != status.Host {
			t.Fatalf("got %+v, want the problem %v", status, problem)
		}
		wantEchoOf(t, user(t), status.Protocol, status.OnUser, []byte("hello"))
		wantEchoOf(t, n.node, status.Protocol, status.OnNode, []byte("hello"))
		wantEchoOf(t, n.node, status.Protocol, at(localhost, status.Host), []byte("hello"))
		wantEchoOf(t, p.Net, status.Protocol, status.OnNode, []byte("hello"))
	}
}

func TestPrivilegedHostPortMoves(t *testing.T) {
	t.Parallel()
	n, p := newNetwork(t, false), pod{Net: newNamespace(t)}
	echo(t, p.Net, at(wildcard, 80))
	check(t, thread.Disposable(func() (err error) {
		// The node has no rights in the user's network, where these tests have all.
		var none [2]unix.CapUserData
		if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
			return err
		}
		p.link, err = n.Connect(p.Path(), bothProtocols(wildcard, 80))
		return err
	}))
	defer p.link.Close()
	wantServed(t, n, p, ErrPrivilegedPort)
	for _, status := range p.link.Ports() {
		const fix = "sysctl net.ipv4.ip_unprivileged_port_start=80"
		if status.OnUser != at(localhost, 20080) || !strings.Contains(status.Problem.Error(), fix) {
			t.Errorf("got %+v", status)
		}
	}
}

func TestTakenHostPortMoves(t *testing.T) {
	t.Parallel()
	n, port := newNetwork(t, false), freePort()
	echo(t, user(t), at(localhost, port))
	serveTCP(t, n.node, at(wildcard, port), func(*net.TCPConn) {}) // the host port hides this one
	p := newPod(t, n, bothProtocols(wildcard, port)...)
	echo(t, p.Net, at(wildcard, 80))
	wantServed(t, n, p, ErrPortTaken)
	if _, err := n.Publish(at(localhost, port), at(localhost, 80), "tcp"); !errors.Is(err, ErrPortTaken) {
		t.Errorf("Publish gave %v", err)
	}
}

func TestNextPodTakesOverAHostPort(t *testing.T) {
	t.Parallel()
	n, port := newNetwork(t, false), freePort()
	older, newer := newPod(t, n, bothProtocols(wildcard, port)...), newPod(t, n, bothProtocols(wildcard, port)...)
	echo(t, older.Net, at(wildcard, 80))
	wantServed(t, n, older, nil)
	for _, status := range newer.link.Ports() {
		if status.OnUser.IsValid() || status.OnNode.IsValid() || !errors.Is(status.Problem, cause.Exists) {
			t.Errorf("while it waits: %+v", status)
		}
	}
	steady, err := dial(n.node, "udp", at(n.Addresses().Node, port))
	check(t, err)
	defer steady.Close()
	wantEchoOn(t, steady)

	older.link.Close()
	echo(t, newer.Net, at(wildcard, 80))
	wantServed(t, n, newer, nil)
	wantEchoOn(t, steady)
}

func wantEchoOn(t *testing.T, conn net.Conn) {
	t.Helper()
	_, err := conn.Write([]byte("x"))
	check(t, err)
	_, err = conn.Read(make([]byte, 1))
	check(t, err)
}

func TestMappingsThatPortmapAccepts(t *testing.T) {
	t.Parallel()
	n, port := newNetwork(t, false), freePort()
	node, elsewhere, none := n.Addresses().Node, lan.Next(), netip.AddrPort{}
	cases := []struct {
		Port
		onUser, onNode netip.AddrPort
		problem        error
	}{
		{toPort80("tcp", wildcard, port), at(localhost, port), at(node, port), nil},
		{toPort80("tcp", netip.IPv6Unspecified(), port), at(localhost, port), at(node, port), nil},
		{toPort80("tcp", node, port), none, at(node, port), nil},
		{toPort80("tcp", lan, port), at(lan, port), at(lan, port), nil},
		{toPort80("tcp", netip.IPv6Loopback(), port), at(netip.IPv6Loopback(), port), none, nil},
		{Port{Protocol: "tcp", Host: port, Pod: 81}, none, none, cause.Exists},
		{toPort80("sctp", wildcard, port), none, at(node, port), ErrInvalidPort},
		{toPort80("tcp", elsewhere, port), none, none, cause.Invalid},
		{toPort80("tcp", netip.MustParseAddr("2001:db8::1"), port), none, none, cause.Invalid},
	}
	var published []Port
	for _, c := range cases {
		published = append(published, c.Port, c.Port)
	}
	p := newPod(t, n, published...)
	echo(t, p.Net, at(wildcard, 80))
	all := p.link.Ports()
	if len(all) != len(cases) {
		t.Fatalf("got %+v", all)
	}
	for i, got := range all {
		want := cases[i]
		if got.OnUser != want.onUser || got.OnNode != want.onNode || !errors.Is(got.Problem, want.problem) {
			t.Errorf("got %+v, want %+v", got, want)
		}
		if got.OnUser.IsValid() {
			wantEchoOf(t, user(t), "tcp", got.OnUser, []byte("hello"))
		}
		if got.OnNode.IsValid() && got.Protocol == "tcp" {
			wantEchoOf(t, n.node, "tcp", got.OnNode, []byte("hello"))
		}
	}
	wantRefused(t, n.node, at(elsewhere, port))
}

func TestThousandsOfHostPorts(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, false)
	var published []Port
	for port := range uint16(2500) {
		published = append(published, toPort80("tcp", n.Addresses().Node, 1+port))
	}
	echo(t, newPod(t, n, published...).Net, at(wildcard, 80))
	for i := 0; i < len(published); i += 100 {
		wantEchoOf(t, n.node, "tcp", at(n.Addresses().Node, published[i].Host), []byte("hello"))
	}
}

func TestHostPortKeepsTheSourceAddress(t *testing.T) {
	t.Parallel()
	n, port := newNetwork(t, false), freePort()
	client, server := newPod(t, n), newPod(t, n, toPort80("tcp", wildcard, port))
	serveTCP(t, server.Net, at(wildcard, 80), func(conn *net.TCPConn) {
		_, _ = io.WriteString(conn, conn.RemoteAddr().(*net.TCPAddr).IP.String())
	})
	seen, err := exchange(client.Net, "tcp", at(n.Addresses().Node, port), nil)
	if string(seen) != client.link.Address().String() {
		t.Errorf("%s was seen as %q: %v", client.link.Address(), seen, err)
	}
}

func TestClosedPortsAreRefused(t *testing.T) {
	t.Parallel()
	n, port, closed := newNetwork(t, true), freePort(), freePort()
	client, deaf := newPod(t, n), newPod(t, n, bothProtocols(wildcard, port)...)
	addresses := n.Addresses()
	for _, to := range []netip.AddrPort{
		at(deaf.link.Address(), closed), at(addresses.Node, closed), at(addresses.Node, port),
		at(lan, closed), at(addresses.Host, closed), at(addresses.ClusterDNS, 53),
	} {
		wantRefused(t, client.Net, to)
		wantRefused(t, n.node, to)
	}
	wantRefused(t, n.node, at(localhost, port))
	wantRefused(t, deaf.Net, at(addresses.Node, port))

	// The reset can come so soon that connect(2) reports it.
	conn, err := dial(user(t), "tcp", at(localhost, port))
	if err == nil {
		defer conn.Close()
		_, err = conn.Read(make([]byte, 1))
	}
	if !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("the user got %v, want a reset", err)
	}
}

func TestUDPFlowOutlastsARefusal(t *testing.T) {
	t.Parallel()
	p, server := newPod(t, newNetwork(t, false)), at(lan, freePort())
	conn, err := dial(p.Net, "udp", server)
	check(t, err)
	defer conn.Close()
	for range 3 {
		_, err = conn.Write([]byte("x"))
		check(t, err)
		if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, syscall.ECONNREFUSED) {
			t.Fatalf("got %v, want a refusal", err)
		}
	}
	echo(t, user(t), server)
	wantEchoOn(t, conn)
}
