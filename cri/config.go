package cri

import (
	"context"
	"log/slog"
	"net/netip"
	"strings"

	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/internal/cause"
	"crib/sandbox/api"
)

// RuntimeConfig answers cgroupfs: inside the sandbox there is no systemd to ask.
func (r *Runtime) RuntimeConfig(context.Context, *cri.RuntimeConfigRequest) (*cri.RuntimeConfigResponse, error) {
	return &cri.RuntimeConfigResponse{Linux: &cri.LinuxRuntimeConfiguration{CgroupDriver: cri.CgroupDriver_CGROUPFS}}, nil
}

// UpdateRuntimeConfig sets where later pods get their addresses. A dual-stack kubelet sends two ranges.
func (r *Runtime) UpdateRuntimeConfig(ctx context.Context, request *cri.UpdateRuntimeConfigRequest) (*cri.UpdateRuntimeConfigResponse, error) {
	ranges := request.GetRuntimeConfig().GetNetworkConfig().GetPodCidr()
	for text := range strings.FieldsFuncSeq(ranges, func(r rune) bool { return r == ',' || r == ' ' }) {
		addresses, err := netip.ParsePrefix(text)
		if err != nil {
			return nil, cause.Invalid.Errorf("pod_cidr: %w", err)
		}
		if addresses.Addr().Is6() && strings.Contains(ranges, ".") {
			slog.Warn("pods get no addresses from an IPv6 range", "range", addresses)
		} else if _, err := api.SetPodRange.Do(ctx, r.node, addresses); err != nil {
			return nil, err
		}
	}
	return &cri.UpdateRuntimeConfigResponse{}, nil
}
