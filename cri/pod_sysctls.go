package cri

import (
	"maps"
	"slices"
	"strings"

	"crib/sandbox/api"
)

// defaultSysctls are containerd's, for a pod with a network of its own. With them
// a user other than root can listen on a port below 1024, and can ping.
var defaultSysctls = []api.Sysctl{
	{Name: "net.ipv4.ip_unprivileged_port_start", Value: "0"},
	{Name: "net.ipv4.ping_group_range", Value: "0 2147483647"},
}

// podSysctls lists what the node is to set: the defaults that the config does not name, and then its own.
func podSysctls(given map[string]string, nodeNetwork bool) (sysctls []api.Sysctl) {
	for _, sysctl := range defaultSysctls {
		_, withDots := given[sysctl.Name]
		_, withSlashes := given[strings.ReplaceAll(sysctl.Name, ".", "/")]
		if !nodeNetwork && !withDots && !withSlashes {
			sysctls = append(sysctls, sysctl)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		sysctls = append(sysctls, api.Sysctl{Name: name, Value: given[name]})
	}
	return sysctls
}
