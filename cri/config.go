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

// RuntimeConfig tells the kubelet to write cgroup files itself: the sandbox has no systemd to do it.
func (r *Runtime) RuntimeConfig(context.Context, *cri.RuntimeConfigRequest) (*cri.RuntimeConfigResponse, error) {
	linux := &cri.LinuxRuntimeConfiguration{CgroupDriver: cri.CgroupDriver_CGROUPFS}
	return &cri.RuntimeConfigResponse{Linux: linux}, nil
}

// UpdateRuntimeConfig sets the range from which later pods get their addresses.
// A dual-stack kubelet sends two ranges, of which crib uses the IPv4 one. An IPv6 range alone changes nothing.
func (r *Runtime) UpdateRuntimeConfig(
	ctx context.Context, request *cri.UpdateRuntimeConfigRequest,
) (*cri.UpdateRuntimeConfigResponse, error) {
	ranges := request.GetRuntimeConfig().GetNetworkConfig().GetPodCidr()
	for text := range strings.FieldsFuncSeq(ranges, func(r rune) bool { return r == ',' || r == ' ' }) {
		addresses, err := netip.ParsePrefix(text)
		if err != nil {
			return nil, cause.Invalid.Errorf("pod_cidr: %w", err)
		}
		if addresses.Addr().Is6() {
			slog.Warn("pods get no addresses from an IPv6 range", "range", addresses)
			continue
		}
		if _, err := api.SetPodRange.Do(ctx, r.node, addresses); err != nil {
			return nil, err
		}
	}
	return &cri.UpdateRuntimeConfigResponse{}, nil
}
