package plugins

import (
	"time"

	health "k8s.io/kubelet/pkg/apis/dra-health/v1"
)

// healthInterval is well within the 30 s after which the kubelet calls a device's health unknown.
const healthInterval = 10 * time.Second

// NodeWatchResources sends the devices' health, which the kubelet shows in the status of the pods that have them.
// A kubelet calls it only with the feature gate ResourceHealthStatus.
func (p draPlugin) NodeWatchResources(
	_ *health.NodeWatchResourcesRequest, stream health.DRAResourceHealth_NodeWatchResourcesServer,
) error {
	for {
		all, changed := p.devices.list()
		if err := stream.Send(p.healthResponse(all)); err != nil {
			return err
		}
		select {
		case <-changed:
		case <-time.After(healthInterval):
		case <-stream.Context().Done():
			return nil
		}
	}
}

func (p draPlugin) healthResponse(all []Device) *health.NodeWatchResourcesResponse {
	response := &health.NodeWatchResourcesResponse{}
	for _, device := range all {
		status := health.HealthStatus_UNHEALTHY
		if device.Healthy {
			status = health.HealthStatus_HEALTHY
		}
		response.Devices = append(response.Devices, &health.DeviceHealth{
			Device: &health.DeviceIdentifier{PoolName: p.nodeName, DeviceName: device.id()},
			Health: status, LastUpdatedTime: time.Now().Unix(),
		})
	}
	return response
}
