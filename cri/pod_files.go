package cri

import (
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
		if word == "" || strings.ContainsFunc(word, isSpaceOrControl) {
			return cause.Invalid.Errorf("%q, in the hostname or the DNS config, is not a single word", word)
		}
	}
	write := func(name, text string) error {
		return os.WriteFile(filepath.Join(r.info.Layout.Pod(p.ID), name), []byte(text), 0o644)
	}
	address := p.running.Address
	if !address.IsValid() { // the pod is in the node's network
		address = r.info.Addresses.Node
	}
	if err := write("hostname", p.Hostname+"\n"); err != nil {
		return err
	}
	const localhost = "127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n"
	if err := write("hosts", fmt.Sprintf("%s%s\t%s\n", localhost, address, p.Hostname)); err != nil {
		return err
	}
	return write("resolv.conf", dns.ResolvConf(resolver.GetSearches(), resolver.GetServers(), resolver.GetOptions()))
}

func isSpaceOrControl(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }

// resolver returns the pod's DNS config. A pod that names no server gets crib's DNS
// forwarder, and the user's search domains unless it has its own.
func (r *Runtime) resolver(given *cri.DNSConfig) *cri.DNSConfig {
	if len(given.GetServers()) > 0 {
		return given
	}
	config := &cri.DNSConfig{
		Servers: []string{r.info.Addresses.DNS.String()}, Searches: given.GetSearches(), Options: given.GetOptions(),
	}
	if len(config.Searches) == 0 {
		config.Searches = dns.UserSearches()
	}
	return config
}
