package dns

import (
	"log/slog"
	"net/netip"
	"strings"
	"time"

	"github.com/miekg/dns"

	"crib/internal/cause"
	"crib/internal/guard"
	"crib/net/internal/relay"
)

const (
	// A client waits five seconds, so this leaves time to try a third nameserver.
	upstreamTimeout = 2 * time.Second
	// The last nameserver gets longer, since there is no other left to try.
	lastUpstreamTimeout = 10 * time.Second
	maxQueries          = 1024
	hostTTL             = 60
)

type resolver struct {
	Config
	queries relay.Quota // those being forwarded
}

func newResolver(config Config) *resolver {
	return &resolver{Config: config, queries: relay.NewQuota(maxQueries)}
}

// ServeDNS runs on a goroutine that miekg/dns starts, so it needs the panic guard.
func (r *resolver) ServeDNS(w dns.ResponseWriter, query *dns.Msg) {
	guard.Func(func() { r.respond(w, query) })()
}

func (r *resolver) respond(w dns.ResponseWriter, query *dns.Msg) {
	protocol := w.LocalAddr().Network()
	reply := r.answer(query, protocol)
	if protocol == "udp" {
		size := dns.MinMsgSize
		if edns := query.IsEdns0(); edns != nil {
			size = int(edns.UDPSize())
		}
		reply.Truncate(size)
	}
	reply.Compress = true
	if err := w.WriteMsg(reply); err != nil {
		slog.Debug("cannot send a DNS reply", "error", err)
	}
}

func (r *resolver) answer(query *dns.Msg, protocol string) *dns.Msg {
	if len(query.Question) != 1 {
		return NewReply(query, dns.RcodeFormatError)
	}
	if strings.EqualFold(query.Question[0].Name, dns.Fqdn(r.HostName)) {
		return r.answerHost(query)
	}
	for _, quota := range []relay.Quota{r.queries, relay.Sockets()} {
		if !quota.Take(1) {
			return NewReply(query, dns.RcodeServerFailure)
		}
		defer quota.Return(1)
	}
	return r.forward(query, protocol)
}

func (r *resolver) answerHost(query *dns.Msg) *dns.Msg {
	reply := NewReply(query, dns.RcodeSuccess)
	reply.Authoritative = true
	switch question := query.Question[0]; {
	case !r.Host.IsValid():
		reply.Rcode = dns.RcodeNameError
	case question.Qtype == dns.TypeA || question.Qtype == dns.TypeANY:
		header := dns.RR_Header{Name: question.Name, Rrtype: dns.TypeA, Class: dns.ClassINET, Ttl: hostTTL}
		reply.Answer = []dns.RR{&dns.A{Hdr: header, A: r.Host.AsSlice()}}
	}
	return reply
}

// forward asks each nameserver in turn, from the user's network. It keeps the
// client's protocol, so a truncated reply makes the client come back over TCP.
func (r *resolver) forward(query *dns.Msg, protocol string) *dns.Msg {
	failure := NewReply(query, dns.RcodeServerFailure)
	upstreams, err := nameservers(r.ResolvConf)
	if err != nil {
		slog.Debug("cannot find the nameservers", "error", err)
		return failure
	}
	for i, upstream := range upstreams {
		client := dns.Client{Net: protocol, Timeout: upstreamTimeout, UDPSize: dns.DefaultMsgSize}
		if i == len(upstreams)-1 {
			client.Timeout = lastUpstreamTimeout
		}
		reply, _, err := client.Exchange(query, netip.AddrPortFrom(upstream, port).String())
		switch {
		case err != nil:
			slog.Debug("a nameserver did not answer", "nameserver", upstream, "error", err)
		case reply.Rcode == dns.RcodeServerFailure, reply.Rcode == dns.RcodeRefused, reply.Rcode == dns.RcodeNotImplemented:
			failure = reply
		default:
			return reply
		}
	}
	return failure
}

// NewReply returns an empty reply to query. It is marked "recursion available", as a forwarder's must be.
func NewReply(query *dns.Msg, code int) *dns.Msg {
	reply := new(dns.Msg).SetRcode(query, code)
	reply.RecursionAvailable = true
	return reply
}

// nameservers follows resolv.conf(5): with no file or no usable entry, ask this machine.
// It fails only for want of a descriptor, which says nothing about the file.
func nameservers(path string) ([]netip.Addr, error) {
	file, err := dns.ClientConfigFromFile(path)
	if cause.Of(err) == cause.Exhausted {
		return nil, err
	}
	var found []netip.Addr
	if err == nil {
		for _, entry := range file.Servers {
			if address, err := netip.ParseAddr(entry); err == nil {
				found = append(found, address.Unmap())
			}
		}
	}
	if len(found) == 0 {
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1})}, nil
	}
	return found, nil
}
