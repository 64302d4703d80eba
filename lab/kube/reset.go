package kube

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"crib/lab/kube/addons"
	"crib/sandbox/launch"
	"crib/sandbox/layout"
)

// Reset deletes a stopped cluster's files, except the user's static pods. It first calls
// removePods, at a moment when no kubelet can be running.
func Reset(ctx context.Context, l layout.Layout, removePods func() error) error {
	f := FolderOf(l)
	lock, err := f.lock()
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := removePods(); err != nil {
		return err
	}
	// etcd's data goes first, so that an interrupted reset never leaves it without the record of its version.
	paths := []string{
		f.path("etcd"), f.path(stateFile), f.path("pki"), f.path("logs"),
		f.Kubeconfig(), f.path("kubelet.yaml"), f.path("resolv.conf"),
		filepath.Join(l.Disk(), addons.VolumeDir),
		f.path("pod-logs"), // a link, in a data folder of version 1
	}
	// These folders stay, empty, since a running sandbox may have them mounted.
	varLog := filepath.Join(l.Disk(), "var/log")
	for _, dir := range []string{f.path("kubelet"), varLog + "/pods", varLog + "/containers"} {
		paths = append(paths, list(dir, "")...)
	}

	// Volumes hold files of subordinate ids. Collect everything in one folder, for one process to delete as their root.
	trash := f.path("deleted")
	if err := os.MkdirAll(trash, 0o700); err != nil {
		return err
	}
	for _, path := range paths {
		dir, err := os.MkdirTemp(trash, "")
		if err != nil {
			return err
		}
		err = os.Rename(path, filepath.Join(dir, filepath.Base(path)))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return launch.RemoveAll(ctx, l, trash)
}
