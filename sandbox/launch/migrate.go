package launch

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"crib/sandbox/layout"
)

// moveLogsToDisk opens a data folder of version 1, whose node had no disk. It kept /var/log in
// kube/var-log, and the pods' logs in kube/pod-logs. After a crash, the next start goes on with it.
func moveLogsToDisk(l layout.Layout) error {
	varLog := filepath.Join(l.Disk(), "var/log")
	if err := moveFolder(filepath.Join(l.Kube(), "var-log"), varLog); err != nil {
		return err
	}
	podLogs := filepath.Join(l.Kube(), "pod-logs")
	if info, err := os.Lstat(podLogs); err != nil || !info.IsDir() {
		return nil //nolint:nilerr // there is nothing to move
	}
	_ = os.Remove(filepath.Join(varLog, "pods")) // a pod may have asked for it, and left it empty
	if err := moveFolder(podLogs, filepath.Join(varLog, "pods")); err != nil {
		return err
	}
	// The records of containers still name the old path.
	if err := os.Symlink("../disk/var/log/pods", podLogs); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// moveFolder does nothing if there is no such folder, or its new name is taken.
func moveFolder(from, to string) error {
	if info, err := os.Lstat(from); err != nil || !info.IsDir() {
		return nil //nolint:nilerr // there is nothing to move
	}
	if _, err := os.Lstat(to); err == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	if err := os.Chmod(from, 0o755); err != nil { // a collector need not be root
		return err
	}
	return os.Rename(from, to)
}
