package cri

import (
	"fmt"
	"math"
	"net/netip"
	"strings"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/internal/cause"
	"crib/sandbox/api"
)

// hostPorts returns the mappings that publish a port, and a warning for each of those that it leaves out.
func hostPorts(mappings []*cri.PortMapping) (ports []api.Port, warnings []string, err error) {
	for _, m := range mappings {
		host, inPod := m.GetHostPort(), m.GetContainerPort()
		if host == 0 { // the kubelet lists every container port, published or not
			continue
		}
		if min(host, inPod) < 1 || max(host, inPod) > math.MaxUint16 {
			return nil, nil, cause.Invalid.Errorf("port mapping %d:%d: a port is 1 to 65535", host, inPod)
		}
		hostIP, err := netip.ParseAddr(m.GetHostIp())
		// Kubernetes does not validate hostIP, and the CNI portmap plugin skips one that it cannot parse.
		if m.GetHostIp() != "" && err != nil {
			const format = "host port %d is not published: its host_ip %q is not an address"
			warnings = append(warnings, fmt.Sprintf(format, host, m.GetHostIp()))
			continue
		}
		protocol := strings.ToLower(m.GetProtocol().String())
		ports = append(ports, api.Port{Protocol: protocol, HostIP: hostIP, Host: uint16(host), Pod: uint16(inPod)})
	}
	return ports, warnings, nil
}
