package nodenet

import (
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/miekg/dns"

	"crib/net/internal/relay"
)

// These tests are not parallel, since they count or use up what belongs to the whole process.

func countDescriptors(t *testing.T, kind string) (count int) {
	t.Helper()
	paths, err := filepath.Glob("/proc/self/fd/*")
	check(t, err)
	for _, path := range paths {
		if target, _ := os.Readlink(path); strings.HasPrefix(target, kind+":") {
			count++
		}
	}
	return count
}

func TestIdleConnectionsHoldNoPipes(t *testing.T) {
	n, port := newNetwork(t, false), freePort()
	p := newPod(t, n, toPort80("tcp", wildcard, port))
	const clients, size = 50, 64 << 10
	serveTCP(t, p.Net, at(wildcard, 80), func(conn *net.TCPConn) {
		_, _ = conn.Write(make([]byte, size))
		_, _ = conn.Read(make([]byte, 1))
	})
	pipes, sockets := countDescriptors(t, "pipe"), countDescriptors(t, "socket")
	for range clients {
		conn, err := dial(user(t), "tcp", at(localhost, port))
		check(t, err)
		t.Cleanup(func() { conn.Close() })
		_, err = io.ReadFull(conn, make([]byte, size))
		check(t, err)
	}
	eventually(t, "the pipes are given back", func() bool { return countDescriptors(t, "pipe") <= pipes })
	// The client and the server have one each, and the relay two.
	if added := countDescriptors(t, "socket") - sockets; added > 4*clients {
		t.Errorf("%d connections took %d sockets", clients, added)
	}
}

// There are more transfers than pipes, so some are spliced and some are copied.
func TestParallelTransfersToAPublishedPort(t *testing.T) {
	n, port := newNetwork(t, false), freePort()
	echo(t, newPod(t, n, toPort80("tcp", wildcard, port)).Net, at(wildcard, 80))
	data, from := make([]byte, 4<<20), user(t)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	var clients sync.WaitGroup
	for i := range 12 {
		clients.Go(func() { wantEchoOf(t, from, "tcp", at(localhost, port), data[i:]) })
	}
	clients.Wait()
}

func TestOutboundWithSmallBuffers(t *testing.T) {
	p, server := newPod(t, newNetwork(t, false)), at(lan, freePort())
	echo(t, user(t), server)
	for range 100 { // more than have large buffers
		conn, err := dial(p.Net, "tcp", server)
		check(t, err)
		t.Cleanup(func() { conn.Close() })
	}
	wantEchoOf(t, p.Net, "tcp", server, make([]byte, 8<<20))
}

func TestTrafficIsRefusedAtTheSocketQuota(t *testing.T) {
	n, port, server := newNetwork(t, false), freePort(), at(lan, freePort())
	p := newPod(t, n, toPort80("tcp", wildcard, port))
	echo(t, p.Net, at(wildcard, 80))
	echo(t, user(t), server)

	var taken int64
	eventually(t, "all relays are refused", func() bool {
		for relay.Sockets().Take(1) { // earlier tests' connections may still be giving theirs back
			taken++
		}
		_, publishedErr := exchange(user(t), "tcp", at(localhost, port), []byte("x"))
		_, tcpErr := exchange(p.Net, "tcp", server, nil)
		_, udpErr := exchange(p.Net, "udp", server, nil)
		return publishedErr != nil && errors.Is(tcpErr, syscall.ECONNREFUSED) && errors.Is(udpErr, syscall.ECONNREFUSED)
	})
	wantAnswer(t, p.Net, n.Addresses().DNS, HostName, dns.TypeA, "NXDOMAIN")
	relay.Sockets().Return(taken)
	wantEchoOf(t, user(t), "tcp", at(localhost, port), []byte("hello"))
	wantEcho(t, p.Net, server)
}
