package ocispec

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"crib/internal/cause"
)

// devices returns a bind mount for each device, since a user namespace may not create device nodes.
// They keep the host's owner and mode, so a container can use only the devices that crib's user can.
func (b *builder) devices() (mounts []specs.Mount, err error) {
	for _, device := range b.Config.GetDevices() {
		source, err := hostSource(device.GetHostPath())
		if err != nil {
			return nil, cause.Invalid.Errorf("device %q: %w", device.GetHostPath(), err)
		}
		destination, err := containerPath(cmp.Or(device.GetContainerPath(), source))
		if err != nil {
			return nil, cause.Invalid.Errorf("device %q: %w", device.GetHostPath(), err)
		}
		found := devicesBelow(source, destination)
		if len(found) == 0 {
			return nil, cause.Invalid.Errorf("device %q is neither a device nor a folder with any", device.GetHostPath())
		}
		b.checkPermissions(source, device.GetPermissions())
		mounts = append(mounts, found...)
	}
	return mounts, nil
}

// checkPermissions warns of a device cgroup rule that would deny reading or writing.
func (b *builder) checkPermissions(device, permissions string) {
	if permissions != "" && (!strings.Contains(permissions, "r") || !strings.Contains(permissions, "w")) {
		b.warn("the permissions %q of device %s are not enforced: that takes the real root", permissions, device)
	}
}

// standardDevices are set up for every container anyway, so devicesBelow skips the host's.
var standardDevices = []string{
	"/dev/console", "/dev/mqueue", "/dev/ptmx", "/dev/pts", "/dev/shm",
	"/dev/full", "/dev/null", "/dev/random", "/dev/tty", "/dev/urandom", "/dev/zero",
}

// devicesBelow returns a bind mount for each device node at or under source.
func devicesBelow(source, destination string) (mounts []specs.Mount) {
	_ = filepath.WalkDir(source, func(path string, entry fs.DirEntry, _ error) error {
		standard := path != source && slices.Contains(standardDevices, path)
		switch {
		case entry == nil: // removed during the walk
		case standard && entry.IsDir():
			return fs.SkipDir
		case !standard && isDevice(entry):
			mounts = append(mounts, bind(path, destination+strings.TrimPrefix(path, source)))
		}
		return nil
	})
	return mounts
}

func isDevice(entry fs.DirEntry) bool {
	if !entry.Type().IsRegular() {
		return entry.Type()&os.ModeDevice != 0
	}
	// A device that is bound onto a file, as where crib itself runs in a container, is listed as that file.
	info, err := entry.Info()
	return err == nil && info.Mode()&os.ModeDevice != 0
}
