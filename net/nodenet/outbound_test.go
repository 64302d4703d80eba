package nodenet

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"runtime/pprof"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/nftables"
	"github.com/vishvananda/netlink"

	"crib/net/internal/namespace"
	"crib/net/internal/relay"
)

func wantRefused(t *testing.T, from *namespace.Net, to netip.AddrPort) {
	t.Helper()
	for _, protocol := range protocols {
		if _, err := exchange(from, protocol, to, []byte("hello")); !errors.Is(err, syscall.ECONNREFUSED) {
			t.Errorf("%s to %s: got %v, want a refusal", protocol, to, err)
		}
	}
}

func TestOutbound(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, false)
	server := at(lan, freePort())
	echo(t, user(t), server)
	data := make([]byte, 8<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	p := newPod(t, n)
	for _, from := range []*namespace.Net{p.Net, n.node} {
		wantEchoOf(t, from, "tcp", server, data)
		for _, size := range []int{0, 1, 1500, 65507} {
			wantEchoOf(t, from, "udp", server, data[:size])
		}
	}
	var clients sync.WaitGroup
	for i := range 100 {
		clients.Go(func() { wantEchoOf(t, p.Net, "tcp", server, data[i:i+100_000]) })
	}
	clients.Wait()
}

func TestResetsArePassedOn(t *testing.T) {
	t.Parallel()
	p, server := newPod(t, newNetwork(t, false)), at(lan, freePort())
	accepted := make(chan *net.TCPConn)
	serveTCP(t, user(t), server, func(conn *net.TCPConn) {
		accepted <- conn
		<-t.Context().Done()
	})
	for _, podResets := range []bool{true, false} {
		conn, err := dial(p.Net, "tcp", server)
		check(t, err)
		resets, reads := conn.(*net.TCPConn), <-accepted
		if !podResets {
			resets, reads = reads, resets
		}
		relay.Reset(resets)
		check(t, reads.SetDeadline(time.Now().Add(patience)))
		if _, err := io.ReadAll(reads); !errors.Is(err, syscall.ECONNRESET) {
			t.Errorf("pod resets: %t: the other end read %v, want a reset", podResets, err)
		}
	}
}

// The stack forgets a closed connection at once, but must keep its data.
func TestSlowReaderAfterHalfClose(t *testing.T) {
	t.Parallel()
	p, server := newPod(t, newNetwork(t, false)), at(lan, freePort())
	received := make(chan int64, 1)
	serveTCP(t, user(t), server, func(conn *net.TCPConn) {
		_ = conn.CloseWrite()
		time.Sleep(500 * time.Millisecond)
		n, _ := io.Copy(io.Discard, conn)
		received <- n
	})
	const size = 4<<20 + 1<<19 // more than the user's socket holds, and less than it and the stack do
	_, err := exchange(p.Net, "tcp", server, make([]byte, size))
	check(t, err)
	if n := <-received; n != size {
		t.Errorf("received %d of %d bytes", n, size)
	}
}

// Not parallel, since it looks for the relay among the process's goroutines.
func TestHalfClosedConnectionEndsWithThePod(t *testing.T) {
	p, server := newPod(t, newNetwork(t, false)), at(lan, freePort())
	halfClosed := make(chan struct{})
	serveTCP(t, user(t), server, func(conn *net.TCPConn) {
		_, _ = io.Copy(io.Discard, conn)
		close(halfClosed)
		<-t.Context().Done()
	})
	relaying := func() bool {
		var stacks strings.Builder
		check(t, pprof.Lookup("goroutine").WriteTo(&stacks, 1))
		return strings.Contains(stacks.String(), "relay.Join")
	}
	conn, err := dial(p.Net, "tcp", server)
	check(t, err)
	check(t, conn.(*net.TCPConn).CloseWrite())
	<-halfClosed
	if !relaying() {
		t.Fatal("the relay ended at a half-close")
	}
	relay.Reset(conn.(*net.TCPConn))
	eventually(t, "the relay ends", func() bool { return !relaying() })
}

func TestUDPOutlastsTheFlowLimit(t *testing.T) {
	t.Parallel()
	p, server := newPod(t, newNetwork(t, false)), at(lan, freePort())
	echo(t, user(t), server)
	for i := 0; i < relay.MaxFlows+100 && !t.Failed(); i++ {
		wantEchoOf(t, p.Net, "udp", server, []byte("hello"))
	}
}

func TestUsersLoopbackAndLinkLocal(t *testing.T) {
	t.Parallel()
	port := freePort()
	for _, address := range []netip.Addr{localhost, linkLocal} {
		echo(t, user(t), at(address, port))
		wantEcho(t, user(t), at(address, port))
	}
	for _, allowed := range []bool{false, true} {
		n := newNetwork(t, allowed)
		if host := n.Addresses().Host; host.IsValid() != allowed {
			t.Fatalf("allowed: %t, but the host's address is %v", allowed, host)
		}
		for _, from := range []*namespace.Net{newPod(t, n).Net, n.node} {
			wantRefused(t, from, at(linkLocal, port))
			wantRefused(t, from, at(n.Addresses().DNS, port))
			if allowed {
				wantEcho(t, from, at(n.Addresses().Host, port))
			} else {
				wantRefused(t, from, at(n.uplink.Gateway, port))
			}
		}
	}
}

func TestPodCannotRouteToNodesLoopback(t *testing.T) {
	t.Parallel()
	t.Run("plain", func(t *testing.T) { wantLoopbackClosed(t) })
	t.Run("with a host port", func(t *testing.T) { wantLoopbackClosed(t, toPort80("tcp", wildcard, freePort())) })
}

func wantLoopbackClosed(t *testing.T, published ...Port) {
	t.Parallel()
	n := newNetwork(t, true)
	p, server := newPod(t, n, published...), at(localhost, freePort())
	echo(t, n.node, server)
	check(t, p.Do(func() error {
		return errors.Join(
			netlink.AddrDel(namespace.Loopback(), &netlink.Addr{IPNet: namespace.IPNet(netip.PrefixFrom(localhost, 8))}),
			namespace.Sysctl("net.ipv4.conf.all.route_localnet", "1"),
		)
	}))
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	if _, err := p.Dial(ctx, "tcp", server); err == nil {
		t.Error("the pod reached the node's loopback")
	}
	// Only the node's setting, or else its rule, stood in the way.
	check(t, n.node.Do(func() error {
		if len(published) == 0 {
			return namespace.Sysctl("net.ipv4.conf.all.route_localnet", "1")
		}
		var nft nftables.Conn
		nft.FlushRuleset()
		return nft.Flush()
	}))
	wantEchoOf(t, p.Net, "tcp", server, []byte("hello"))
}

func BenchmarkPodToUser(b *testing.B) {
	p, server := newPod(b, newNetwork(b, false)), at(lan, freePort())
	serveTCP(b, user(b), server, func(conn *net.TCPConn) {
		for buffer := make([]byte, 128<<10); ; {
			if _, err := conn.Read(buffer); err != nil {
				return
			}
		}
	})
	conn, err := p.Dial(b.Context(), "tcp", server)
	check(b, err)
	defer conn.Close()
	block := make([]byte, 128<<10)
	b.SetBytes(int64(len(block)))
	for b.Loop() {
		_, err := conn.Write(block)
		check(b, err)
	}
}
