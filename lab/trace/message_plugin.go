package trace

import (
	"fmt"

	"google.golang.org/protobuf/proto"
	deviceplugin "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
	dra "k8s.io/kubelet/pkg/apis/dra/v1"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"
)

// summarisePlugin is summarise for the messages of device plugins, and of DRA and CSI drivers.
func summarisePlugin(message proto.Message) string {
	var parts []string
	switch m := message.(type) {
	case *deviceplugin.RegisterRequest:
		return m.GetEndpoint()
	case *registration.PluginInfo:
		return joinParts([]string{m.GetType(), m.GetEndpoint()})
	case *registration.RegistrationStatus:
		return m.GetError()
	case interface{ GetVolumeId() string }:
		return joinParts([]string{"volume " + m.GetVolumeId()})
	case *deviceplugin.ListAndWatchResponse:
		healthy := 0
		for _, device := range m.GetDevices() {
			if device.GetHealth() == deviceplugin.Healthy {
				healthy++
			}
		}
		return fmt.Sprintf("%d of %d healthy", healthy, len(m.GetDevices()))
	case *deviceplugin.AllocateRequest:
		for _, container := range m.GetContainerRequests() {
			parts = append(parts, fmt.Sprint("devices ", container.GetDevicesIds()))
		}
	case *deviceplugin.AllocateResponse:
		for _, container := range m.GetContainerResponses() {
			for _, device := range container.GetCdiDevices() {
				parts = append(parts, device.GetName())
			}
		}
	case *deviceplugin.PreStartContainerRequest:
		parts = append(parts, fmt.Sprint("devices ", m.GetDevicesIds()))
	case interface{ GetClaims() []*dra.Claim }:
		for _, claim := range m.GetClaims() {
			parts = append(parts, "claim "+claim.GetNamespace()+"/"+claim.GetName())
		}
	case *dra.NodePrepareResourcesResponse:
		for _, claim := range m.GetClaims() {
			if claim.GetError() != "" { // the call itself succeeds
				parts = append(parts, "failed: "+claim.GetError())
			}
			for _, device := range claim.GetDevices() {
				parts = append(parts, device.GetCdiDeviceIds()...)
			}
		}
	}
	return joinParts(parts)
}
