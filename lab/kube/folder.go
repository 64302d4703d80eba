// Package kube runs the unmodified Kubernetes programs in a sandbox: a kubelet
// alone (kubelet.go), or a one-node cluster under the kube role (cluster.go).
package kube

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"crib/sandbox/layout"
)

// Folder holds all that Kubernetes keeps in a sandbox.
type Folder string

// FolderOf returns a sandbox's.
func FolderOf(l layout.Layout) Folder { return Folder(filepath.Join(l.Data, "kube")) }

func (f Folder) path(names ...string) string {
	return filepath.Join(append([]string{string(f)}, names...)...)
}

// Kubeconfig is the administrator's. It exists from "crib kube up" to "crib kube down".
func (f Folder) Kubeconfig() string { return f.path("kubeconfig") }

// Manifests holds static pods, unless the user names another folder.
func (f Folder) Manifests() string { return f.path("manifests") }

// Log is the output of one of the cluster's components.
func (f Folder) Log(component string) string { return f.path("logs", component+".log") }

func (f Folder) create() error {
	for _, name := range []string{"pki", "logs", "manifests", "kubelet", "var-log", "pod-logs"} {
		if err := os.MkdirAll(f.path(name), 0o750); err != nil {
			return err
		}
	}
	return nil
}

// claim makes the caller the one that runs the sandbox's kubelet. Two would each delete the other's pods.
func (f Folder) claim() (*os.File, error) {
	if err := f.create(); err != nil {
		return nil, err
	}
	lock, err := os.OpenFile(f.path("lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.FcntlFlock(lock.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}); err != nil {
		lock.Close()
		if errors.Is(err, unix.EWOULDBLOCK) {
			return nil, errors.New(`this sandbox has a kubelet already; stop "crib kubelet", run "crib kube down", or use another --name`)
		}
		return nil, fmt.Errorf("lock %s: %w", lock.Name(), err)
	}
	return lock, nil
}

// HasKubelet reports whether someone has made the claim. Unlike flock(2), this kind of lock can be asked about without taking it.
func (f Folder) HasKubelet() bool {
	lock, err := os.Open(f.path("lock"))
	if err != nil {
		return false // there never was one
	}
	defer lock.Close()
	holder := unix.Flock_t{Type: unix.F_WRLCK}
	return unix.FcntlFlock(lock.Fd(), unix.F_OFD_GETLK, &holder) == nil && holder.Type != unix.F_UNLCK
}

// NodeName is the same on every machine, and differs between sandboxes.
func NodeName(l layout.Layout) string {
	if l.Name == layout.DefaultName {
		return "crib"
	}
	return "crib-" + strings.Trim(strings.NewReplacer("_", "-", ".", "-").Replace(strings.ToLower(l.Name)), "-")
}
