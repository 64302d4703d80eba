package nodenet

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"testing"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"crib/net/internal/namespace"
)

func TestPodsReachEachOtherAndTheNode(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, false)
	a, b := newPod(t, n), newPod(t, n)
	echo(t, b.Net, at(wildcard, 80))
	echo(t, n.node, at(wildcard, 80))
	wantEcho(t, a.Net, at(b.link.Address(), 80))
	wantEcho(t, a.Net, at(n.Addresses().Node, 80))
	wantEcho(t, n.node, at(b.link.Address(), 80))
	wantEcho(t, b.Net, at(localhost, 80))

	serveTCP(t, b.Net, at(wildcard, 81), func(conn *net.TCPConn) {
		_, _ = io.WriteString(conn, conn.RemoteAddr().(*net.TCPAddr).IP.String())
	})
	if seen, err := exchange(a.Net, "tcp", at(b.link.Address(), 81), nil); string(seen) != a.link.Address().String() {
		t.Errorf("%s was seen as %q: %v", a.link.Address(), seen, err)
	}
	if _, err := dial(n.node, "tcp", at(nth(n.Addresses().Pods, 999), 80)); !errors.Is(err, syscall.EHOSTUNREACH) {
		t.Errorf("an unused pod address gave %v, want no route", err)
	}
}

// The rules are kube-proxy's in miniature: everything goes to one pod, masqueraded.
func TestHairpin(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, false)
	p := newPod(t, n)
	echo(t, p.Net, at(wildcard, 80))
	check(t, n.node.Do(func() error {
		var nft nftables.Conn
		table := nft.AddTable(&nftables.Table{Name: "proxy", Family: nftables.TableFamilyIPv4})
		add := func(name string, hook *nftables.ChainHook, priority *nftables.ChainPriority, rule ...expr.Any) {
			chain := nft.AddChain(&nftables.Chain{Name: name, Table: table, Type: nftables.ChainTypeNAT, Hooknum: hook, Priority: priority})
			nft.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: rule})
		}
		add("in", nftables.ChainHookPrerouting, nftables.ChainPriorityNATDest,
			&expr.Immediate{Register: 1, Data: p.link.Address().AsSlice()},
			&expr.NAT{Type: expr.NATTypeDestNAT, Family: unix.NFPROTO_IPV4, RegAddrMin: 1})
		add("out", nftables.ChainHookPostrouting, nftables.ChainPriorityNATSource, &expr.Masq{})
		return nft.Flush()
	}))
	wantEcho(t, p.Net, at(nth(services, 1), 80))
}

func TestParallelConnects(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, false)
	links := make([]*Link, 20)
	var connects sync.WaitGroup
	for i := range links {
		inside := newNamespace(t)
		echo(t, inside, at(wildcard, 80))
		connects.Go(func() {
			var err error
			if links[i], err = n.Connect(inside.Path(), nil); err != nil {
				t.Error(err)
				return
			}
			wantEcho(t, n.node, at(links[i].Address(), 80))
			links[i].Close()
		})
	}
	connects.Wait()
	eventually(t, "the links are deleted", func() bool {
		var left int
		check(t, n.node.Do(func() error {
			all, err := netlink.LinkList()
			for _, link := range all {
				if link.Type() == "veth" {
					left++
				}
			}
			if errors.Is(err, netlink.ErrDumpInterrupted) {
				left, err = -1, nil
			}
			return err
		}))
		return left == 1
	})
}

func TestSetPodRange(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, false)
	old := newPod(t, n)
	echo(t, old.Net, at(wildcard, 80))
	small := netip.MustParsePrefix("10.244.0.0/30")
	check(t, n.SetPodRange(small))
	for _, bad := range append(prefixes("fd00::/64", "10.244.0.0/31", "10.0.0.0/8", "127.0.0.0/24"), netip.Prefix{}) {
		if n.SetPodRange(bad) == nil {
			t.Errorf("accepted %s", bad)
		}
	}
	if got := n.Addresses().Pods; got != small {
		t.Fatalf("the range is %s, want %s", got, small)
	}
	first, second := newPod(t, n), newPod(t, n)
	if first.link.Address() != nth(small, 1) || second.link.Address() != nth(small, 2) {
		t.Errorf("got %s and %s from %s", first.link.Address(), second.link.Address(), small)
	}
	if _, err := n.Connect(newNamespace(t).Path(), nil); !errors.Is(err, ErrNoAddress) {
		t.Errorf("a full range gave %v", err)
	}
	first.link.Close()
	wantEcho(t, newPod(t, n).Net, at(old.link.Address(), 80))
}

func TestTraffic(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, false)
	p := newPod(t, n)
	serveTCP(t, n.node, at(wildcard, 80), func(conn *net.TCPConn) { _, _ = io.Copy(io.Discard, conn) })
	const size = 1 << 20
	_, err := exchange(p.Net, "tcp", at(n.Addresses().Node, 80), make([]byte, size))
	check(t, err)
	if got, err := p.link.Traffic(); err != nil || got.TxBytes < size || got.RxBytes == 0 || got.RxBytes > size/10 {
		t.Errorf("after sending %d bytes: %+v, %v", size, got, err)
	}
}

func TestDialLoopback(t *testing.T) {
	t.Parallel()
	p := newPod(t, newNetwork(t, false))
	for _, address := range []netip.Addr{localhost, netip.IPv6Loopback()} {
		server := at(address, freePort())
		echo(t, p.Net, server)
		conn, err := DialLoopback(t.Context(), p.Path(), server.Port())
		check(t, err)
		if got := conn.RemoteAddr().String(); got != server.String() {
			t.Errorf("reached %s, want %s", got, server)
		}
		conn.Close()
	}
	usersOwn := at(localhost, freePort())
	echo(t, user(t), usersOwn)
	if _, err := DialLoopback(t.Context(), p.Path(), usersOwn.Port()); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("a port that only the user has gave %v", err)
	}
}

func TestRangesAvoidTheUsers(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		routes       []string
		subnet, pods string
	}{
		{nil, "10.0.2.0/24", "10.88.0.0/16"},
		{[]string{"0.0.0.0/0", "0.0.0.0/1"}, "10.0.2.0/24", "10.88.0.0/16"},
		{[]string{"10.0.2.15/32", "10.88.4.0/24"}, "10.0.3.0/24", "10.89.0.0/16"},
		{[]string{"10.80.0.0/12"}, "10.0.2.0/24", "10.97.0.0/16"},
		{[]string{"10.0.0.0/8"}, "172.17.0.0/24", "172.16.0.0/16"},
		{[]string{"10.0.0.0/8", "172.16.0.0/12", "100.64.0.0/10", "198.18.0.0/15", "192.168.0.0/16"}, "10.0.2.0/24", "10.88.0.0/16"},
	} {
		var taken []netip.Prefix
		check(t, newNamespace(t).Do(func() (err error) {
			for _, route := range prefixes(c.routes...) {
				// A table of its own, as VPNs use.
				if err := netlink.RouteAdd(&netlink.Route{Dst: namespace.IPNet(route), Type: unix.RTN_BLACKHOLE, Table: 52}); err != nil {
					return err
				}
			}
			taken, err = userRanges()
			return err
		}))
		if subnet, pods := chooseRanges(taken); subnet.String() != c.subnet || pods.String() != c.pods {
			t.Errorf("with routes %v: chose %s and %s, want %s and %s", c.routes, subnet, pods, c.subnet, c.pods)
		}
	}
}
