package plugins

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"tags.cncf.io/container-device-interface/pkg/cdi"
	cdispec "tags.cncf.io/container-device-interface/specs-go"
)

// cdiDevice describes what a container sees of a device. For the first example.com/gpu, that is
// the node /dev/example.com/gpu/0, and that path in the variable EXAMPLE_COM_GPU_0.
func (d *devices) cdiDevice(cdiName string, device Device) cdispec.Device {
	node := path.Join("/dev", d.name, device.id())
	variable := strings.ToUpper(strings.NewReplacer(".", "_", "/", "_", "-", "_").Replace(d.name + "_" + device.id()))
	return cdispec.Device{Name: cdiName, ContainerEdits: cdispec.ContainerEdits{
		Env:         []string{variable + "=" + node},
		DeviceNodes: []*cdispec.DeviceNode{{Path: node, HostPath: os.DevNull}},
	}}
}

// writeCDISpec publishes a spec in /var/run/cdi, where a reboot loses it.
func writeCDISpec(file, kind string, list []cdispec.Device) error {
	// A cache reads every spec in its folders, and writes to the last.
	cache, err := cdi.NewCache(cdi.WithAutoRefresh(false), cdi.WithSpecDirs(cdi.DefaultDynamicDir))
	if err != nil {
		return err
	}
	spec := &cdispec.Spec{Version: cdispec.CurrentVersion, Kind: kind, Devices: list}
	if err := cache.WriteSpec(spec, file+".yaml"); err != nil {
		return fmt.Errorf("write a CDI spec in %s: %w", cdi.DefaultDynamicDir, err)
	}
	return nil
}

func removeCDISpec(file string) error {
	err := os.Remove(filepath.Join(cdi.DefaultDynamicDir, file+".yaml"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
