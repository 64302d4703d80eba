package cluster

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"crib/lab/cluster/addons"
	"crib/lab/folder"
	"crib/sandbox/api"
	"crib/sandbox/launch"
	"crib/sandbox/layout"
)

// Reset stops the cluster, and deletes its pods and its files, except the user's static pods.
// It leaves the sandbox up or down, as it was. That must run meanwhile, since only it can remove pods.
func Reset(ctx context.Context, config api.Config, grace time.Duration) (e Ending, err error) {
	l := config.Layout
	if _, err = launch.Start(ctx, config, false); err == nil {
		defer func() { err = errors.Join(err, launch.Stop(ctx, l)) }()
	} else if !errors.Is(err, launch.ErrRunning) {
		return e, err
	}
	if err := stopRole(ctx, l); err != nil {
		return e, err
	}
	lock, err := folder.Of(l).Lock() // so that no kubelet can start
	if err != nil {
		return e, err
	}
	defer lock.Close()
	e = interruptAll(ctx, l, grace) // what they write to a hostPath stays
	if err := eachPod(ctx, l, removePod); err != nil {
		return e, err
	}
	return e, deleteFiles(ctx, l)
}

func deleteFiles(ctx context.Context, l layout.Layout) error {
	f := folder.Of(l)
	// etcd's data goes first, so that an interrupted reset never leaves it without the record of its version.
	paths := []string{
		f.Path("etcd"), f.State(), f.Path("pki"), f.Path("logs"),
		f.Kubeconfig(), f.Path("kubelet.yaml"), f.Path("resolv.conf"),
		filepath.Join(l.Disk(), addons.VolumeDir), l.Nodes(),
		f.Path("pod-logs"), // a link, in a data folder of version 1
	}
	// These folders stay, empty, since a running sandbox may have them mounted.
	varLog := filepath.Join(l.Disk(), "var/log")
	for _, dir := range []string{f.Path("kubelet"), varLog + "/pods", varLog + "/containers"} {
		paths = append(paths, folder.List(dir, "")...)
	}

	// Volumes hold files of subordinate ids. Collect everything in one folder, for one process to delete as their root.
	trash := f.Path("deleted")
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
