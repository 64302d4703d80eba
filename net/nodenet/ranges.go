package nodenet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

var (
	defaultSubnet = netip.MustParsePrefix("10.0.2.0/24")
	defaultPods   = netip.MustParsePrefix("10.88.0.0/16")
	addedPods     = netip.MustParsePrefix("10.89.0.0/16") // each added node has a /24 of it
	services      = netip.MustParsePrefix("10.96.0.0/16")

	// fallbacks are searched when a default range is taken. The Internet routes none of them.
	fallbacks = prefixes("10.0.0.0/8", "172.16.0.0/12", "100.64.0.0/10", "198.18.0.0/15", "192.168.0.0/16")
	// reserved addresses cannot be a pod's.
	reserved = prefixes("0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/3")
)

// chooseRanges picks ranges for the node and the pods that overlap none of the user's networks.
// Pods could not reach the part that overlaps.
func chooseRanges(taken []netip.Prefix) (subnet, pods netip.Prefix) {
	pods = choose(defaultPods, slices.Concat(taken, []netip.Prefix{services, defaultSubnet}))
	subnet = choose(defaultSubnet, slices.Concat(taken, []netip.Prefix{services, pods}))
	return subnet, pods
}

// choose returns preferred if it is free, or else the first free range of the same size.
func choose(preferred netip.Prefix, taken []netip.Prefix) netip.Prefix {
	size := uint32(1) << (32 - preferred.Bits())
	for _, area := range fallbacks {
		candidate := netip.PrefixFrom(area.Addr(), preferred.Bits())
		if area.Overlaps(preferred) {
			candidate = preferred
		}
		for ; area.Overlaps(candidate); candidate = netip.PrefixFrom(nth(candidate, size), preferred.Bits()) {
			if !slices.ContainsFunc(taken, candidate.Overlaps) {
				return candidate
			}
		}
	}
	slog.Warn("every private range is in use, so pods cannot reach this part of your network", "range", preferred)
	return preferred
}

// userRanges lists the user's addresses and the routes of all their tables.
func userRanges() ([]netip.Prefix, error) {
	// ErrDumpInterrupted means that a list changed while it was read. That is harmless: it may also change just after.
	allTables := &netlink.Route{Table: unix.RT_TABLE_UNSPEC}
	routes, err := netlink.RouteListFiltered(netlink.FAMILY_V4, allTables, netlink.RT_FILTER_TABLE)
	if err != nil && !errors.Is(err, netlink.ErrDumpInterrupted) {
		return nil, fmt.Errorf("list this machine's routes: %w", err)
	}
	addresses, err := netlink.AddrList(nil, netlink.FAMILY_V4)
	if err != nil && !errors.Is(err, netlink.ErrDumpInterrupted) {
		return nil, fmt.Errorf("list this machine's addresses: %w", err)
	}
	var taken []netip.Prefix
	add := func(network *net.IPNet) {
		// Anything wider than /8 is a default route, or a part of one, such as a VPN's 0.0.0.0/1.
		if prefix, err := netip.ParsePrefix(network.String()); err == nil && prefix.Bits() >= 8 {
			taken = append(taken, prefix)
		}
	}
	for _, route := range routes {
		add(route.Dst)
	}
	for _, address := range addresses {
		add(address.IPNet)
	}
	return taken, nil
}

// nth is the address n places after the start of an IPv4 prefix.
func nth(prefix netip.Prefix, n uint32) netip.Addr {
	address := prefix.Addr().As4()
	binary.BigEndian.PutUint32(address[:], binary.BigEndian.Uint32(address[:])+n)
	return netip.AddrFrom4(address)
}

func prefixes(texts ...string) (parsed []netip.Prefix) {
	for _, text := range texts {
		parsed = append(parsed, netip.MustParsePrefix(text))
	}
	return parsed
}
