package plugins

import (
	"context"
	"fmt"
	"time"

	resource "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// keepPublished tells the scheduler of the devices until ctx ends. Once would not be enough:
// a kubelet deletes its node's ResourceSlices whenever it starts, and expects the plugins to make them again.
func (p draPlugin) keepPublished(ctx context.Context) {
	for ctx.Err() == nil {
		err := p.publish(ctx)
		if err == nil || ctx.Err() != nil {
			continue
		}
		p.report(err)
		select {
		case <-time.After(retryInterval):
		case <-ctx.Done():
		}
	}
}

// publish applies the ResourceSlice and the DeviceClass, and returns when that needs doing again.
func (p draPlugin) publish(ctx context.Context) error {
	all, changed := p.devices.list()
	slice := p.resourceSlice(all)
	watcher, err := p.api.watch(ctx, "resourceslices", slice.Name) // first, so that it misses no deletion
	if err != nil {
		return fmt.Errorf("watch the ResourceSlice: %w", err)
	}
	defer watcher.Stop()
	if err := p.api.apply(ctx, "resourceslices", slice.Name, slice); err != nil {
		return fmt.Errorf("publish the ResourceSlice: %w", err)
	}
	if err := p.api.apply(ctx, "deviceclasses", p.devices.name, p.deviceClass()); err != nil {
		return fmt.Errorf("publish the DeviceClass: %w", err)
	}
	p.report(nil)
	for {
		select {
		case <-changed:
			return nil
		case event, open := <-watcher.ResultChan():
			if !open || event.Type == watch.Deleted {
				return nil
			}
			if event.Type == watch.Error {
				return fmt.Errorf("watch the ResourceSlice: %w", apierrors.FromObject(event.Object))
			}
		}
	}
}

// resourceSlice leaves out the unhealthy devices, since the scheduler knows nothing of health.
func (p draPlugin) resourceSlice(all []Device) *resource.ResourceSlice {
	slice := &resource.ResourceSlice{
		ObjectMeta: meta.ObjectMeta{Name: p.nodeName + "-" + p.devices.name},
		Spec: resource.ResourceSliceSpec{
			Driver: p.devices.name, NodeName: &p.nodeName,
			Pool: resource.ResourcePool{Name: p.nodeName, Generation: 1, ResourceSliceCount: 1},
		},
	}
	for _, device := range all {
		if !device.Healthy {
			continue
		}
		slice.Spec.Devices = append(slice.Spec.Devices, resource.Device{
			Name: device.id(),
			Attributes: map[resource.QualifiedName]resource.DeviceAttribute{
				"index":    {IntValue: new(int64(device.Index))},
				"numaNode": {IntValue: new(int64(device.NUMANode))},
			},
		})
	}
	return slice
}

// deviceClass is what a claim names. It has the driver's name, and stands for all its devices.
func (p draPlugin) deviceClass() *resource.DeviceClass {
	ofThisDriver := &resource.CELDeviceSelector{Expression: fmt.Sprintf("device.driver == %q", p.devices.name)}
	return &resource.DeviceClass{
		ObjectMeta: meta.ObjectMeta{Name: p.devices.name},
		Spec:       resource.DeviceClassSpec{Selectors: []resource.DeviceSelector{{CEL: ofThisDriver}}},
	}
}
