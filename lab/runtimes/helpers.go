package runtimes

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"crib/images"
	"crib/internal/record"
	"crib/sandbox/api"
)

// The programs that the runtime runs are crib again. Each name is a link, and so the argv[0] that Helper gets.
const (
	OCIName      = helperDir + "/oci"
	HookName     = helperDir + "/hook"
	CNIName      = helperDir + "/crib"
	LoopbackName = helperDir + "/loopback"

	helperDir    = "/run/crib-runtime"
	settingsFile = helperDir + "/settings.json"
)

// settings are what the helpers know of the sandbox.
type settings struct {
	api.Config
	HostPaths []string // of the built-in image
}

func writeHelpers(info api.NodeInfo) error {
	if err := os.MkdirAll(helperDir+"/net.d", 0o700); err != nil {
		return err
	}
	for _, name := range []string{OCIName, HookName, CNIName, LoopbackName} {
		// A shim may call one while there is no server, but there is always a node.
		if err := os.Symlink("/proc/1/exe", name); err != nil && !errors.Is(err, os.ErrExist) {
			return err
		}
	}
	_, hostPaths, err := images.HostLayer()
	for i, path := range hostPaths {
		err = errors.Join(err, copyReadOnly(path, hostCopy(i)))
	}
	return errors.Join(err, record.Write(settingsFile, settings{info.Config, hostPaths}),
		os.WriteFile(filepath.Join(helperDir, "net.d", "10-crib.conflist"), []byte(cniConfig), 0o600))
}

// hostCopy is where a container mounts one of the HostPaths from.
func hostCopy(index int) string { return fmt.Sprint(helperDir, "/host-", index) }

// copyReadOnly mounts a tree again, with every mount in it read-only. Some builds of crun cannot do that themselves.
func copyReadOnly(path, target string) error {
	if _, err := os.Stat(target); err == nil {
		return nil // an earlier server has made it
	}
	tree, err := unix.OpenTree(unix.AT_FDCWD, path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
	if err != nil {
		return &os.PathError{Op: "open_tree", Path: path, Err: err}
	}
	defer unix.Close(tree)
	if info, _ := os.Stat(path); info != nil && info.IsDir() {
		err = os.Mkdir(target, 0o700)
	} else {
		err = os.WriteFile(target, nil, 0o600)
	}
	attributes := &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NOSUID, Propagation: unix.MS_PRIVATE}
	err = cmp.Or(err, unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, attributes))
	if err == nil {
		err = unix.MoveMount(tree, "", unix.AT_FDCWD, target, unix.MOVE_MOUNT_F_EMPTY_PATH)
	}
	if err != nil {
		return fmt.Errorf("mount %s read-only on %s: %w", path, target, err)
	}
	return nil
}

// Helper runs the one that args[0] names, and returns its exit code.
func Helper(args []string) int {
	s, err := record.Read[settings](settingsFile)
	if err == nil {
		switch args[0] {
		case OCIName:
			err = s.runOCI(args[1:])
		case HookName:
			err = runHook(args[1:])
		default:
			return s.runCNI(args[0] == LoopbackName)
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "crib:", err)
		return 1
	}
	return 0
}
