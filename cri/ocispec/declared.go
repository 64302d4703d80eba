package ocispec

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	continuity "github.com/containerd/continuity/fs"
	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/opencontainers/runtime-spec/specs-go"

	"crib/internal/cause"
)

// declaredVolumes makes a folder for each VOLUME of the image that none of the config's volumes replaces.
func (b *builder) declaredVolumes(volumes []specs.Mount) (mounts []specs.Mount, err error) {
	for i, name := range slices.Sorted(maps.Keys(b.Image.Config.Volumes)) {
		destination := path.Join("/", name)
		if destination == "/" {
			b.warn("the image's VOLUME %q is left out, since it is the root", name)
			continue
		}
		if hasMountAt(volumes, destination) || hasMountAt(mounts, destination) {
			continue
		}
		dir := filepath.Join(b.VolumesDir, strconv.Itoa(i))
		if err := b.fillVolume(dir, destination); err != nil {
			return nil, fmt.Errorf("the image's VOLUME %q: %w", name, err)
		}
		mounts = append(mounts, bind(dir, destination, "rw"))
	}
	return mounts, nil
}

// fillVolume makes dir a copy of what the image has at destination, with its owners and modes.
func (b *builder) fillVolume(dir, destination string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	source, err := securejoin.SecureJoin(b.Files.Root, destination)
	if err != nil {
		return cause.Invalid.Wrap(err)
	}
	info, err := os.Stat(source)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case errors.Is(err, syscall.ENOTDIR), err == nil && !info.IsDir():
		return cause.Invalid.Errorf("the image has a file there")
	case err != nil:
		return err
	}
	return continuity.CopyDir(dir, source, continuity.WithXAttrExclude("security.selinux"))
}
