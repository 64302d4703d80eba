package ocispec

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"crib/internal/cause"
)

// devices are bind mounts, since a user namespace may not make device nodes.
// They keep the host's owner and mode: a container can use what the user can.
func (b *builder) devices() (mounts []specs.Mount, err error) {
	if b.security.GetPrivileged() {
		mounts = devicesBelow("/dev", "/dev")
	}
	for _, device := range b.Config.GetDevices() {
		source, sourceErr := hostSource(device.GetHostPath())
		destination, destinationErr := containerPath(device.GetContainerPath())
		if err := errors.Join(sourceErr, destinationErr); err != nil {
			return nil, cause.Invalid.Errorf("device %q: %w", device.GetHostPath(), err)
		}
		found := devicesBelow(source, destination)
		if len(found) == 0 {
			return nil, cause.Invalid.Errorf("device %q is neither a device nor a folder with any", device.GetHostPath())
		}
		if p := device.GetPermissions(); p != "" && (!strings.Contains(p, "r") || !strings.Contains(p, "w")) {
			b.warn("the permissions %q of device %s are not enforced: that takes the real root", p, source)
		}
		mounts = append(mounts, found...)
	}
	return mounts, nil
}

// ownDevices are those that each container has a version of for itself.
var ownDevices = []string{
	"/dev/console", "/dev/mqueue", "/dev/ptmx", "/dev/pts", "/dev/shm",
	"/dev/full", "/dev/null", "/dev/random", "/dev/tty", "/dev/urandom", "/dev/zero",
}

func devicesBelow(source, destination string) (mounts []specs.Mount) {
	_ = filepath.WalkDir(source, func(path string, entry fs.DirEntry, _ error) error {
		own := path != source && slices.Contains(ownDevices, path)
		switch {
		case entry == nil: // gone meanwhile
		case own && entry.IsDir():
			return fs.SkipDir
		case !own && entry.Type()&os.ModeDevice != 0:
			mounts = append(mounts, bind(path, destination+strings.TrimPrefix(path, source)))
		}
		return nil
	})
	return mounts
}
