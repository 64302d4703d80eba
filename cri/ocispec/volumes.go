package ocispec

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	securejoin "github.com/cyphar/filepath-securejoin"
	"github.com/opencontainers/runtime-spec/specs-go"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"crib/internal/cause"
	"crib/sandbox/disk"
)

// IsImageVolume tells which mounts need an entry in Input.Files.Volumes.
func IsImageVolume(m *cri.Mount) bool { return m.GetImage().GetImage() != "" }

func (b *builder) volumes() (mounts []specs.Mount, err error) {
	imageRoots := b.Files.Volumes
	for _, m := range b.Config.GetMounts() {
		destination, err := containerPath(m.GetContainerPath())
		if err != nil {
			return nil, invalidMount(m, err)
		}
		options, err := b.volumeOptions(m)
		if err != nil {
			return nil, invalidMount(m, err)
		}
		var source string
		if IsImageVolume(m) {
			source, err = imageSource(m, imageRoots[0])
			imageRoots = imageRoots[1:]
		} else {
			source, err = volumeSource(m.GetHostPath())
		}
		if err != nil {
			return nil, invalidMount(m, err)
		}
		// What is one file system on a real node is many mounts here, and the user's home may be among them.
		if m.GetReadonly() && disk.IsSystemFolder(source) {
			options = append(options, "rro")
		}
		mount := bind(source, destination, options...)
		if i := slices.Index(mount.Options, "rshared"); i >= 0 && isNodeDev(mount) {
			b.warn("mounts below /dev do not propagate to the node, whose own /dev/pts and /dev/shm they would cover")
			mount.Options[i] = "rslave"
		}
		mounts = append(mounts, mount)
	}
	return mounts, nil
}

func invalidMount(m *cri.Mount, err error) error {
	return cause.Invalid.Errorf("mount at %q: %w", m.GetContainerPath(), err)
}

func containerPath(given string) (string, error) {
	if clean := path.Join("/", given); clean != "/" {
		return clean, nil
	}
	return "", errors.New("container_path must name something below /")
}

func hostSource(hostPath string) (string, error) {
	if !filepath.IsAbs(hostPath) {
		return "", fmt.Errorf("host_path %q is not an absolute path", hostPath)
	}
	return filepath.EvalSymlinks(hostPath)
}

// volumeSource makes a folder at hostPath if nothing is there. A hostPath volume without a type relies on that.
func volumeSource(hostPath string) (string, error) {
	source, err := hostSource(hostPath)
	if !errors.Is(err, fs.ErrNotExist) {
		return source, err
	}
	if err := os.MkdirAll(hostPath, 0o755); err != nil {
		return "", fmt.Errorf("make the missing host_path %s: %w", hostPath, err)
	}
	return hostSource(hostPath)
}

func imageSource(m *cri.Mount, root string) (string, error) {
	if m.GetHostPath() != "" {
		return "", errors.New("host_path and image exclude each other")
	}
	if !m.GetReadonly() {
		return "", errors.New("an image volume must be readonly")
	}
	source, err := securejoin.SecureJoin(root, m.GetImageSubPath())
	if err != nil {
		return "", err
	}
	if _, err := os.Lstat(source); err != nil {
		return "", fmt.Errorf("the image has no %q: %w", m.GetImageSubPath(), errors.Unwrap(err))
	}
	return source, nil
}

func (b *builder) volumeOptions(m *cri.Mount) ([]string, error) {
	options := []string{roOrRW(m.GetReadonly())}
	switch m.GetPropagation() {
	case cri.MountPropagation_PROPAGATION_HOST_TO_CONTAINER:
		options = append(options, "rslave")
	case cri.MountPropagation_PROPAGATION_BIDIRECTIONAL:
		options = append(options, "rshared")
		b.spec.Linux.RootfsPropagation = "rshared"
	}
	if m.GetRecursiveReadOnly() {
		if !m.GetReadonly() || m.GetPropagation() != cri.MountPropagation_PROPAGATION_PRIVATE {
			return nil, errors.New("recursive_read_only needs readonly, and private propagation")
		}
		options = append(options, "rro")
	}
	for _, option := range m.GetMountOptions() {
		if !slices.Contains([]string{"noexec", "nodev", "nosuid"}, option) {
			return nil, fmt.Errorf("mount option %q is not one of noexec, nodev and nosuid", option)
		}
		options = append(options, option)
	}
	if len(m.GetUidMappings())+len(m.GetGidMappings()) > 0 {
		return nil, unsupported("id-mapped mounts")
	}
	return options, nil
}
