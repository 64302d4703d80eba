// Package dns answers queries in the node network by asking the user's own resolvers.
package dns

import (
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"time"

	"github.com/miekg/dns"

	"crib/net/internal/namespace"
)

const (
	port = 53
	// The file is polled, because it may be a chain of links and any may be replaced.
	pollInterval = time.Second
)

// Config says where to serve and what to answer.
type Config struct {
	Address    netip.Addr // an address of the node network
	ResolvConf string     // read afresh for each query
	HostName   string
	Host       netip.Addr // HostName's address; zero if the name does not exist
}

type server struct {
	node     *namespace.Net
	resolver *resolver
	loopback map[netip.Addr]func() // how to stop serving each; nil while it cannot be served
}

// Start serves UDP and TCP until the process ends.
func Start(node *namespace.Net, config Config) error {
	s := &server{node: node, resolver: newResolver(config), loopback: map[netip.Addr]func(){}}
	if _, err := s.serve(config.Address); err != nil {
		return fmt.Errorf("serve DNS: %w", err)
	}
	s.followLoopback()
	go func() {
		for range time.Tick(pollInterval) {
			s.followLoopback()
		}
	}()
	return nil
}

// followLoopback serves on the loopback addresses that the file names. Programs
// in the node network read the same file, but have a loopback of their own.
func (s *server) followLoopback() {
	wanted := nameservers(s.resolver.ResolvConf)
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
		{Handler: s.resolver, Listener: tcp, MaxTCPQueries: -1},
	} {
		go func() { slog.Debug("stopped serving DNS", "address", at, "cause", server.ActivateAndServe()) }()
	}
	return func() {
		udp.Close()
		tcp.Close()
	}, nil
}
