package kube

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"crib/sandbox/layout"
)

// KubeconfigVariable returns the value for KUBECONFIG. That is a list with colons between its
// paths, so a path that has a colon is replaced by a link in the runtime folder.
func KubeconfigVariable(l layout.Layout) string {
	if path := FolderOf(l).Kubeconfig(); !strings.ContainsRune(path, filepath.ListSeparator) {
		return path
	}
	return filepath.Join(l.Run, "kubeconfig")
}

// linkKubeconfig makes that link, if it is needed.
func linkKubeconfig(l layout.Layout) error {
	path, link := FolderOf(l).Kubeconfig(), KubeconfigVariable(l)
	if link == path {
		return nil
	}
	return setLink(link, path)
}

// setLink replaces a link. With no target, it only removes that.
func setLink(link, target string) error {
	if err := os.Remove(link); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if target == "" {
		return nil
	}
	return os.Symlink(target, link)
}
