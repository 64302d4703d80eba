package slirp

import (
	"net/netip"
	"testing"

	"gvisor.dev/gvisor/pkg/tcpip/stack"
)

// A kernel sends few of these to a gateway, but a program with a raw socket can.
func TestDestination(t *testing.T) {
	config := Config{Subnet: netip.MustParsePrefix("10.0.2.0/24"), Gateway: netip.MustParseAddr("10.0.2.2"), AllowHostLoopback: true}
	for asked, want := range map[string]string{
		"192.0.2.1":       "192.0.2.1:80",
		"10.0.3.1":        "10.0.3.1:80",
		"10.0.2.2":        "127.0.0.1:80",
		"10.0.2.9":        "",
		"0.0.0.0":         "",
		"0.1.2.3":         "",
		"127.0.0.1":       "",
		"127.9.9.9":       "",
		"169.254.77.77":   "",
		"224.0.0.251":     "",
		"255.255.255.255": "",
	} {
		got := ""
		if to, allowed := config.destination(stack.TransportEndpointID{LocalAddress: address(netip.MustParseAddr(asked)), LocalPort: 80}); allowed {
			got = to.String()
		}
		if got != want {
			t.Errorf("%s leads to %q, want %q", asked, got, want)
		}
	}
}
