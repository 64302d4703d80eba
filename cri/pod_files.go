package cri

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/internal/cause"
	"crib/net/dns"
)

// writePodFiles writes the files that every container of the pod finds in /etc.
func (r *Runtime) writePodFiles(p *pod) error {
	resolver := r.resolver(p.config().GetDnsConfig())
	words := slices.Concat([]string{p.Hostname}, resolver.GetServers(), resolver.GetSearches(), resolver.GetOptions())
	for _, word := range words {
		if word == "" || strings.ContainsFunc(word, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }) {
			return cause.Invalid.Errorf("%q, in the hostname or the DNS config, is not a single word", word)
		}
	}
	write := func(name, text string) error {
		return os.WriteFile(filepath.Join(r.info.Layout.Pod(p.ID), name), []byte(text), 0o644)
	}
	address := p.running.Address
	if !address.IsValid() {
		address = r.info.Addresses.Node
	}
	return errors.Join(
		write("hostname", p.Hostname+"\n"),
		write("hosts", fmt.Sprintf("127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n%s\t%s\n", address, p.Hostname)),
		write("resolv.conf", dns.ResolvConf(resolver.GetSearches(), resolver.GetServers(), resolver.GetOptions())),
	)
}

// resolver fills in what the pod leaves open: crib's forwarder, and the user's search domains.
func (r *Runtime) resolver(given *cri.DNSConfig) *cri.DNSConfig {
	if len(given.GetServers()) > 0 {
		return given
	}
	config := &cri.DNSConfig{Servers: []string{r.info.Addresses.DNS.String()}, Searches: given.GetSearches(), Options: given.GetOptions()}
	if len(config.Searches) == 0 {
		config.Searches = dns.UserSearches()
	}
	return config
}
