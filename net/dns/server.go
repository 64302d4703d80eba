// Package dns answers queries in the node network by asking the user's own resolvers.
// Read server.go first, then resolver.go.
package dns

import (
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"time"

	"github.com/miekg/dns"

	"crib/internal/guard"
	"crib/net/internal/namespace"
)

const (
	port = 53
	// resolv.conf is polled, not watched: it may be a chain of symlinks, and any of them may be replaced.
	pollInterval = time.Second
)

// Config says where to serve and what to answer.
type Config struct {
	Address    netip.Addr // an address of the node network
	ResolvConf string     // the path of the user's resolv.conf, which is read for each query
	HostName   string
	Host       netip.Addr // HostName's address; zero if the name does not exist
}

type server struct {
	node     *namespace.Net
	resolver *resolver
	loopback map[netip.Addr]func() // the stop function for each address; nil if listening there failed
}

// Start serves UDP and TCP until the process ends.
func Start(node *namespace.Net, config Config) error {
	s := &server{node: node, resolver: newResolver(config), loopback: map[netip.Addr]func(){}}
	if _, err := s.serve(config.Address); err != nil {
		return fmt.Errorf("serve DNS: %w", err)
	}
	s.syncLoopback()
	guard.Go(func() {
		for range time.Tick(pollInterval) {
			s.syncLoopback()
		}
	})
	return nil
}

// syncLoopback serves on each loopback address that resolv.conf names, such as systemd's 127.0.0.53.
// Programs in the node network read the user's resolv.conf, but cannot reach the user's loopback.
func (s *server) syncLoopback() {
	wanted, err := nameservers(s.resolver.ResolvConf)
	if err != nil {
		return // the next poll tries again
	}
	for address, stop := range s.loopback {
		if !slices.Contains(wanted, address) {
			if stop != nil {
				stop()
			}
			delete(s.loopback, address)
		}
	}
	for _, address := range wanted {
		stop, tried := s.loopback[address]
		if !address.IsLoopback() || stop != nil {
			continue
		}
		stop, err := s.serve(address)
		if err != nil && !tried {
			slog.Warn("cannot serve DNS on the node's loopback", "error", err)
		}
		s.loopback[address] = stop
	}
}

func (s *server) serve(address netip.Addr) (stop func(), err error) {
	at := netip.AddrPortFrom(address, port)
	udp, err := s.node.ListenUDP(at)
	if err != nil {
		return nil, err
	}
	tcp, err := s.node.ListenTCP(at)
	if err != nil {
		udp.Close()
		return nil, err
	}
	for _, server := range []*dns.Server{
		{Handler: s.resolver, PacketConn: udp, UDPSize: dns.DefaultMsgSize},
		{Handler: s.resolver, Listener: Listener(tcp), MaxTCPQueries: -1},
	} {
		guard.Go(func() {
			err := server.ActivateAndServe()
			slog.Debug("stopped serving DNS", "address", at, "cause", err)
		})
	}
	return func() {
		udp.Close()
		tcp.Close()
	}, nil
}
