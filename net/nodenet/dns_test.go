package nodenet

import (
	"net/netip"
	"os"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"crib/net/internal/namespace"
)

// nameserver answers every name with its own address: once, or for big.test more often than a datagram holds.
func nameserver(t *testing.T, address netip.Addr) {
	t.Helper()
	handler := dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		reply, name := new(dns.Msg).SetReply(query), query.Question[0].Name
		for len(reply.Answer) == 0 || name == "big.test." && len(reply.Answer) < 100 {
			reply.Answer = append(reply.Answer, &dns.A{Hdr: dns.RR_Header{Name: name, Rrtype: dns.TypeA, Class: dns.ClassINET}, A: address.AsSlice()})
		}
		if w.LocalAddr().Network() == "udp" {
			reply.Truncate(dns.MinMsgSize)
		}
		_ = w.WriteMsg(reply)
	})
	udp, err := user(t).ListenUDP(at(address, 53))
	check(t, err)
	tcp, err := user(t).ListenTCP(at(address, 53))
	check(t, err)
	go func() { _ = dns.ActivateAndServe(nil, udp, handler) }()
	go func() { _ = dns.ActivateAndServe(tcp, nil, handler) }()
	t.Cleanup(func() {
		udp.Close()
		tcp.Close()
	})
}

func ask(from *namespace.Net, protocol string, server netip.Addr, name string, kind uint16) (*dns.Msg, error) {
	conn, err := dial(from, protocol, at(server, 53))
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	client := dns.Client{Timeout: patience}
	reply, _, err := client.ExchangeWithConn(new(dns.Msg).SetQuestion(dns.Fqdn(name), kind), &dns.Conn{Conn: conn})
	return reply, err
}

// wantAnswer takes an address, or the name of a code for a reply with none.
func wantAnswer(t *testing.T, from *namespace.Net, server netip.Addr, name string, kind uint16, want string) {
	t.Helper()
	for _, protocol := range protocols {
		reply, err := ask(from, protocol, server, name, kind)
		check(t, err)
		got := dns.RcodeToString[reply.Rcode]
		if len(reply.Answer) > 0 {
			got = dns.Field(reply.Answer[0], 1)
		}
		if got != want {
			t.Errorf("%s over %s from %s: got %s, want %s", name, protocol, server, got, want)
		}
	}
}

func TestDNSFollowsResolvConf(t *testing.T) {
	t.Parallel()
	check(t, prepareUser())
	use := func(content string) {
		check(t, os.WriteFile("/etc/new", []byte(content), 0o600))
		check(t, os.Rename("/etc/new", "/etc/resolv.conf"))
	}
	stub, second := netip.MustParseAddr("127.0.0.53"), netip.MustParseAddr("127.0.0.54")
	for _, address := range []netip.Addr{stub, second, lan} {
		nameserver(t, address)
	}
	use("nameserver 127.0.0.53\n")
	n := newNetwork(t, false)
	p, server := newPod(t, n), n.Addresses().DNS
	wantAnswer(t, p.Net, server, "a.test", dns.TypeA, stub.String())
	wantAnswer(t, n.node, stub, "a.test", dns.TypeA, stub.String())
	for protocol, truncated := range map[string]bool{"udp": true, "tcp": false} {
		if reply, err := ask(p.Net, protocol, server, "big.test", dns.TypeA); err != nil || reply.Truncated != truncated {
			t.Errorf("a big answer over %s: %v, %v", protocol, reply, err)
		}
	}

	use("nameserver nonsense\nnameserver 127.0.0.99\nnameserver 192.0.2.1\nnameserver 127.0.0.54\n")
	wantAnswer(t, p.Net, server, "a.test", dns.TypeA, lan.String())
	eventually(t, "the node's loopback follows", func() bool {
		_, oldErr := ask(n.node, "tcp", stub, "a.test", dns.TypeA)
		_, newErr := ask(n.node, "tcp", second, "a.test", dns.TypeA)
		return oldErr != nil && newErr == nil
	})

	check(t, os.Remove("/etc/resolv.conf"))
	wantAnswer(t, p.Net, server, "a.test", dns.TypeA, "SERVFAIL")
	nameserver(t, localhost)
	wantAnswer(t, p.Net, server, "a.test", dns.TypeA, localhost.String())
}

func TestHostName(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, true)
	wantAnswer(t, n.node, n.Addresses().DNS, strings.ToUpper(HostName), dns.TypeA, n.Addresses().Host.String())
	wantAnswer(t, n.node, n.Addresses().DNS, HostName, dns.TypeAAAA, "NOERROR")
	n = newNetwork(t, false)
	wantAnswer(t, n.node, n.Addresses().DNS, HostName, dns.TypeA, "NXDOMAIN")
}
