package container

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"crib/internal/cause"
	"crib/sandbox/api"
	"crib/sandbox/layout"
)

func (c *Container) scratch() string { return filepath.Join(layout.Scratch, "containers", c.ID) }

// mount makes the container's root, an overlay of the image's layers under a
// writable one, and a read-only overlay for each image volume.
func (c *Container) mount(files api.ContainerFiles) error {
	data := c.runtime.Layout.Container(c.ID)
	upper, work := c.runtime.Layout.WritableLayer(c.ID), filepath.Join(data, "work")
	empty := filepath.Join(c.scratch(), "empty")
	// An overlay's "/" has the owner and mode of its topmost folder. So it is root's and 0755, whatever the layers say.
	for _, dir := range []string{upper, work, empty} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	root := filepath.Join(c.scratch(), "root")
	if err := mountOverlay(root, files.Root, upper, work); err != nil {
		return err
	}
	c.Root = root
	for i, layers := range files.Volumes {
		volume := filepath.Join(c.scratch(), "volume"+strconv.Itoa(i))
		// An overlay with no upper folder needs two lower ones.
		if err := mountOverlay(volume, append([]string{empty}, layers...), "", ""); err != nil {
			return err
		}
		c.Volumes = append(c.Volumes, volume)
	}
	return nil
}

// mountOverlay stacks layers, topmost first, under upper. Without upper it is read-only.
func mountOverlay(target string, layers []string, upper, work string) error {
	if err := os.Mkdir(target, 0o755); err != nil {
		return err
	}
	dirs := layers
	if upper != "" {
		dirs = append([]string{upper, work}, layers...)
	}
	// The mount options must fit in one page, and use commas and colons as separators.
	// So each folder is named by a descriptor of the node (PID 1), whose path is short and has neither.
	names := make([]string, len(dirs))
	for i, dir := range dirs {
		fd, err := unix.Open(dir, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			return fmt.Errorf("open the layer %s: %w", dir, err)
		}
		defer unix.Close(fd)
		names[i] = "/proc/1/fd/" + strconv.Itoa(fd)
	}
	options := "userxattr," // a user namespace cannot set trusted.* attributes
	if upper != "" {
		// volatile skips the sync at unmount. The folder then cannot be mounted a second time, which crib never does.
		options += fmt.Sprintf("volatile,upperdir=%s,workdir=%s,", names[0], names[1])
		names = names[2:]
	}
	options += "lowerdir=" + strings.Join(names, ":")
	if len(options) >= os.Getpagesize() {
		return cause.Invalid.Errorf("mount an overlay: %d layers are more than the kernel takes", len(layers))
	}
	if err := unix.Mount("overlay", target, "overlay", 0, options); err != nil {
		return fmt.Errorf("mount an overlay of %s: %w; it needs a local file system such as ext4, XFS or btrfs, "+
			`so give "crib up --data-dir" a folder on one`, dirs[0], err)
	}
	return nil
}

// unmount undoes mount. It is safe to repeat: EINVAL means that the target is not mounted.
func (c *Container) unmount() error {
	for _, target := range append([]string{c.Root}, c.Volumes...) {
		err := unix.Unmount(target, unix.MNT_DETACH)
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.EINVAL) {
			return fmt.Errorf("unmount %s: %w", target, err)
		}
	}
	return os.RemoveAll(c.scratch())
}
