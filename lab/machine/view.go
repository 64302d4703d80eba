package machine

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/rootless-containers/rootlesskit/v3/pkg/copyup/tmpfssymlink"
	"golang.org/x/sys/unix"

	"crib/internal/thread"
	"crib/lab/nodeview"
)

// view is a folder of files that the kubelet sees in place of the kernel's, each under the path that it stands for.
//
// They are mounted only in the kubelet's own mount namespace. In the node's, a mount over part of /proc or /sys
// could make the kernel refuse a container a fresh one.
type view string

const kubeletView view = nodeview.Dir

func (v view) file(path string) string { return filepath.Join(string(v), path) }

// enter gives this thread a mount namespace. Its mounts stay peers of the node's, so that the volumes which the
// kubelet mounts reach the runtime. Only what is mounted under /proc and /sys stays inside.
func (v view) enter() error {
	if err := unshareMounts("/proc", "/sys"); err != nil {
		return err
	}
	if err := protectSysctls(); err != nil {
		return err
	}
	if err := v.hideZFS(); err != nil {
		return err
	}
	return hideUnreadableMounts()
}

func unshareMounts(slaves ...string) error {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return fmt.Errorf("create a mount namespace for the kubelet: %w", err)
	}
	for _, dir := range slaves {
		if err := unix.Mount("", dir, "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
			return fmt.Errorf("detach %s from the node's mounts: %w", dir, err)
		}
	}
	return nil
}

// write makes the file that stands for path, or rewrites it in place, which a running kubelet sees at once.
// A kubelet that reads meanwhile may see the old tail after a shorter text, so keep a changing file at one length.
func (v view) write(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(v.file(path)), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(v.file(path), os.O_WRONLY|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.WriteString(text); err != nil {
		return err
	}
	return file.Truncate(int64(len(text)))
}

// cover mounts what the view has for path over that path, which is under /proc or /sys. It must follow enter.
func (v view) cover(path string) error {
	if err := unix.Mount(v.file(path), path, "", unix.MS_BIND, ""); err != nil {
		return fmt.Errorf("cover %s for the kubelet: %w", path, err)
	}
	return nil
}

// put is write and then cover.
func (v view) put(path, text string) error {
	if err := v.write(path, text); err != nil {
		return err
	}
	return v.cover(path)
}

// replaceEntries is cover for entries of a folder that this kernel may lack, so that there is nothing to mount on.
func (v view) replaceEntries(dir string, names ...string) error {
	// Copy-up moves a mount by way of /tmp, which must not be shared. So it gets a namespace of its own.
	var copied int
	err := thread.Disposable(func() (err error) {
		copied, err = v.copyUp(dir, names)
		return err
	})
	if err != nil {
		return fmt.Errorf("copy up %s: %w", dir, err)
	}
	defer unix.Close(copied)
	if err := unix.MoveMount(copied, "", unix.AT_FDCWD, dir, unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
		return fmt.Errorf("cover %s for the kubelet: %w", dir, err)
	}
	return nil
}

// copyUp returns a detached mount that has a link for each entry of dir. Those with the given names lead to the view.
func (v view) copyUp(dir string, names []string) (fd int, err error) {
	if err := unshareMounts("/"); err != nil {
		return 0, err
	}
	if _, err := tmpfssymlink.NewChildDriver().CopyUp([]string{dir}); err != nil {
		return 0, err
	}
	for _, name := range names {
		path := filepath.Join(dir, name)
		if err := replaceLink(v.file(path), path); err != nil {
			return 0, err
		}
	}
	return unix.OpenTree(unix.AT_FDCWD, dir, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
}

func replaceLink(target, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := os.Remove(path); err != nil && !os.IsNotExist(err) {
		return err
	}
	return os.Symlink(target, path)
}

// tree is many entries of a view, by path.
type tree struct {
	files map[string]string // to the text
	links map[string]string // to the target
	dirs  []string          // that may stay empty
}

func newTree() *tree { return &tree{files: map[string]string{}, links: map[string]string{}} }

func (v view) writeTree(t *tree) error {
	for _, path := range t.dirs {
		if err := os.MkdirAll(v.file(path), 0o755); err != nil {
			return err
		}
	}
	for path, text := range t.files {
		if err := v.write(path, text); err != nil {
			return err
		}
	}
	for path, target := range t.links {
		if err := replaceLink(target, v.file(path)); err != nil {
			return err
		}
	}
	return nil
}
