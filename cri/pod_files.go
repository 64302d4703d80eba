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
	if strings.ContainsFunc(p.Hostname, isSpaceOrControl) {
		return cause.Invalid.Errorf("the hostname %q is not a single word", p.Hostname)
	}
	// Kubernetes lets an option hold spaces, and manifests give several in one.
	for _, entry := range slices.Concat(resolver.GetServers(), resolver.GetSearches(), resolver.GetOptions()) {
		if strings.ContainsAny(entry, "\n\x00") {
			return cause.Invalid.Errorf("%q, in the DNS config, is not a single line", entry)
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
	if err := write("hosts", fmt.Sprintf("%s%s\t%s\n", nodeHosts(), address, p.Hostname)); err != nil {
		return err
	}
	return write("resolv.conf", dns.ResolvConf(resolver.GetSearches(), resolver.GetServers(), resolver.GetOptions()))
}

// nodeHosts returns the node's /etc/hosts, which containerd copies for a pod. A kubelet mounts its own over that.
func nodeHosts() string {
	text, _ := os.ReadFile("/etc/hosts")
	if len(text) == 0 { // a host can do without the file, but the programs in an image cannot
		return "127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n"
	}
	return strings.TrimSuffix(string(text), "\n") + "\n"
}

func isSpaceOrControl(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }

// resolver returns the pod's DNS config. A pod without one gets crib's DNS forwarder, and the user's search domains.
func (r *Runtime) resolver(given *cri.DNSConfig) *cri.DNSConfig {
	if given != nil {
		return given
	}
	return &cri.DNSConfig{Servers: []string{r.info.Addresses.DNS.String()}, Searches: dns.UserSearches()}
}
