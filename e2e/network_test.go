//go:build e2e

package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"testing"

	"github.com/miekg/dns"
)

// serveOnHost runs the workload's server outside the sandbox.
func serveOnHost(t *testing.T, ip string) (port int) {
	port = freePort()
	start(t, exec.Command("workload", "serve", fmt.Sprint(ip, ":", port))).stdout.await(t, "listening")
	return port
}

func TestPodsReachEachOtherAndTheNode(t *testing.T) {
	s := up(t)
	server, _ := s.serve(podConfig())
	id := s.start(containerConfig(idle))
	contains(t, s.sh(id, "workload ask tcp "+s.podStatus(server).GetNetwork().GetIp()+":80 hi"), "hi from pod-")

	s.crib("shell", "--", "workload", "serve", ":81").stdout.await(t, "listening")
	contains(t, s.sh(id, "workload ask tcp "+s.status().Network.Node+":81 hi"), "hi from")
}

func TestOutbound(t *testing.T) {
	lan := lanAddress(t)
	s := up(t)
	address := fmt.Sprint(lan, ":", serveOnHost(t, lan))
	id := s.start(containerConfig(idle))
	contains(t, s.sh(id, "workload ask tcp "+address+" hi"), "hi from")
	equal(t, "UDP", s.sh(id, "workload ask udp "+address+" hi"), "hi")
	s.shFails(id, fmt.Sprint("workload ask tcp ", lan, ":", freePort(), " hi"), "refused")
}

func TestHostLoopback(t *testing.T) {
	open := up(t, "--allow-host-loopback")
	port := serveOnHost(t, "127.0.0.1")
	id := open.start(containerConfig(idle))
	contains(t, open.sh(id, fmt.Sprint("workload ask tcp host.crib.internal:", port, " hi")), "hi from")
	gateway := open.sh(id, "workload lookup host.crib.internal")

	closed := sandboxIn(t, open.dir, "closed")
	closed.up()
	closed.pull(busybox)
	id = closed.start(containerConfig(idle))
	closed.shFails(id, "workload lookup host.crib.internal.", "no such host")
	for _, ip := range []string{gateway, "127.0.0.1", closed.status().Network.Node} {
		closed.shFails(id, fmt.Sprint("workload ask tcp ", ip, ":", port, " hi"), "dial tcp")
	}
}

// Not parallel: it replaces the resolv.conf that all sandboxes read.
func TestDNSFollowsTheUsersResolver(t *testing.T) {
	lanAddress(t)
	original := must(os.ReadFile("/etc/resolv.conf"))(t)
	defer func() { check(t, os.WriteFile("/etc/resolv.conf", original, 0)) }()
	s := exclusiveSandbox(t)
	s.up()
	s.pull(busybox)
	id := s.start(containerConfig(idle))

	for resolver, answer := range map[string]string{"127.0.0.53": "192.0.2.1", "127.0.1.1": "192.0.2.2"} {
		conn := must(net.ListenPacket("udp", resolver+":53"))(t)
		defer conn.Close()
		go func() {
			_ = dns.ActivateAndServe(nil, conn, dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
				reply := new(dns.Msg).SetReply(query)
				reply.RecursionAvailable = true
				if question := query.Question[0]; question.Qtype == dns.TypeA {
					reply.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: question.Name, Rrtype: dns.TypeA, Class: dns.ClassINET}, A: net.ParseIP(answer)}}
				}
				_ = w.WriteMsg(reply)
			}))
		}()
		check(t, os.WriteFile("/etc/resolv.conf", []byte("nameserver "+resolver+"\n"), 0))
		eventually(t, "the answer of "+resolver, func() bool { return string(s.trySh(id, "workload lookup example.test").GetStdout()) == answer+"\n" })
	}
}

// To a cluster "localhost" is the node, where a hostNetwork pod may serve a registry.
func TestPullFromTheNodesLoopback(t *testing.T) {
	s := newSandbox(t)
	s.crib("up").ok()
	port := freePort()
	image := fmt.Sprint("localhost:", port, "/library/busybox")
	s.crib("image", "pull", image).fails(1, "connection refused; on the node: ")
	busybox := must(exec.LookPath("busybox"))(t)
	s.crib("shell", "--", "standins", "-listen", fmt.Sprint("127.0.0.1:", port), "-busybox", busybox).stdout.await(t, "ready")
	s.pull(image)
}
