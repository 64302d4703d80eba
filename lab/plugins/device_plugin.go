package plugins

import (
	"context"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	deviceplugin "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
	"tags.cncf.io/container-device-interface/pkg/parser"
)

// devicePlugin serves the kubelet's calls. With this API the kubelet chooses the devices for each container.
type devicePlugin struct {
	deviceplugin.UnimplementedDevicePluginServer
	*plugin
}

// GetDevicePluginOptions asks for the two optional calls, so that they can be traced and upset too.
func (devicePlugin) GetDevicePluginOptions(
	context.Context, *deviceplugin.Empty,
) (*deviceplugin.DevicePluginOptions, error) {
	return devicePluginOptions(), nil
}

func devicePluginOptions() *deviceplugin.DevicePluginOptions {
	return &deviceplugin.DevicePluginOptions{PreStartRequired: true, GetPreferredAllocationAvailable: true}
}

// ListAndWatch sends all the devices, and again at each change. The kubelet
// counts the plugin as registered for as long as this call lasts.
func (p devicePlugin) ListAndWatch(_ *deviceplugin.Empty, stream deviceplugin.DevicePlugin_ListAndWatchServer) error {
	p.watches.Add(1)
	defer p.watches.Add(-1)
	for {
		all, changed := p.devices.list()
		if err := stream.Send(listResponse(all)); err != nil {
			return err
		}
		select {
		case <-changed:
		case <-stream.Context().Done():
			return nil
		}
	}
}

func listResponse(all []Device) *deviceplugin.ListAndWatchResponse {
	response := &deviceplugin.ListAndWatchResponse{}
	for _, device := range all {
		health := deviceplugin.Unhealthy
		if device.Healthy {
			health = deviceplugin.Healthy
		}
		topology := &deviceplugin.TopologyInfo{Nodes: []*deviceplugin.NUMANode{{ID: int64(device.NUMANode)}}}
		response.Devices = append(response.Devices, &deviceplugin.Device{ID: device.id(), Health: health, Topology: topology})
	}
	return response
}

// GetPreferredAllocation prefers the lowest indexes. The kubelet's own choice would differ from run to run.
func (p devicePlugin) GetPreferredAllocation(
	_ context.Context, request *deviceplugin.PreferredAllocationRequest,
) (*deviceplugin.PreferredAllocationResponse, error) {
	all, _ := p.devices.list()
	response := &deviceplugin.PreferredAllocationResponse{}
	for _, container := range request.GetContainerRequests() {
		ids := slices.Clone(container.GetMustIncludeDeviceIDs())
		for _, device := range all {
			free := slices.Contains(container.GetAvailableDeviceIDs(), device.id()) && !slices.Contains(ids, device.id())
			if free && len(ids) < int(container.GetAllocationSize()) {
				ids = append(ids, device.id())
			}
		}
		preferred := &deviceplugin.ContainerPreferredAllocationResponse{DeviceIDs: ids}
		response.ContainerResponses = append(response.ContainerResponses, preferred)
	}
	return response, nil
}

// Allocate names the chosen devices for CDI. The kubelet passes the names on to CreateContainer.
func (p devicePlugin) Allocate(
	_ context.Context, request *deviceplugin.AllocateRequest,
) (*deviceplugin.AllocateResponse, error) {
	vendor, class := parser.ParseQualifier(p.devices.name)
	response := &deviceplugin.AllocateResponse{}
	for _, container := range request.GetContainerRequests() {
		allocated := &deviceplugin.ContainerAllocateResponse{}
		for _, id := range container.GetDevicesIds() {
			if _, err := p.devices.find(id); err != nil {
				return nil, status.Error(codes.NotFound, err.Error())
			}
			name := parser.QualifiedName(vendor, class, id)
			allocated.CdiDevices = append(allocated.CdiDevices, &deviceplugin.CDIDevice{Name: name})
		}
		response.ContainerResponses = append(response.ContainerResponses, allocated)
	}
	return response, nil
}

// PreStartContainer is where a plugin would reset its hardware.
func (devicePlugin) PreStartContainer(
	context.Context, *deviceplugin.PreStartContainerRequest,
) (*deviceplugin.PreStartContainerResponse, error) {
	return &deviceplugin.PreStartContainerResponse{}, nil
}

func (p devicePlugin) addServices(server *grpc.Server) {
	deviceplugin.RegisterDevicePluginServer(server, p)
}
