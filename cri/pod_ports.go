package cri

import (
	"math"
	"net/netip"
	"strings"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/internal/cause"
	"crib/sandbox/api"
)

func hostPorts(mappings []*cri.PortMapping) (ports []api.Port, err error) {
	for _, m := range mappings {
		host, inPod := m.GetHostPort(), m.GetContainerPort()
		if host == 0 { // the kubelet lists every container port, published or not
			continue
		}
		if min(host, inPod) < 1 || max(host, inPod) > math.MaxUint16 {
			return nil, cause.Invalid.Errorf("port mapping %d:%d: a port is 1 to 65535", host, inPod)
		}
		port := api.Port{Protocol: strings.ToLower(m.GetProtocol().String()), Host: uint16(host), Pod: uint16(inPod)}
		if m.GetHostIp() != "" {
			port.HostIP, err = netip.ParseAddr(m.GetHostIp())
			if err != nil {
				return nil, cause.Invalid.Errorf("port mapping %d:%d: host_ip: %w", host, inPod, err)
			}
		}
		ports = append(ports, port)
	}
	return ports, nil
}
