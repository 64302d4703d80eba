package disk

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/rootless-containers/rootlesskit/v3/pkg/copyup/tmpfssymlink"
)

// MountRun gives the node a /run that it can write to. That is a tmpfs, so it starts afresh with the node.
func MountRun() error {
	// Copy-up swaps the folder for a tmpfs. It moves the host's to /run/.roNNN, and links to each entry there.
	if _, err := tmpfssymlink.NewChildDriver().CopyUp([]string{"/run"}); err != nil {
		return err
	}
	entries, err := os.ReadDir("/run")
	if err != nil {
		return err
	}
	// Such a link would dangle once the host removed its target, so each gives way to a mount.
	p := plan{disk: "/run"}
	for _, entry := range entries {
		path := filepath.Join("/run", entry.Name())
		if entry.IsDir() { // the only one
			p.host = path
		} else if target, _ := os.Readlink(path); strings.HasPrefix(target, ".ro") {
			if err := os.Remove(path); err != nil {
				return err
			}
		}
	}
	if err := p.merge("/"); err != nil {
		return err
	}
	return p.mount()
}
