package disk

import (
	"io"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"
)

var (
	// systemFolders are where manifests make their host paths. Each of the host's entries in them
	// costs a mount at every start, which is why big ones such as /usr/share are not here.
	systemFolders = []string{
		"/etc/cni/net.d", "/etc/kubernetes", "/home", "/mnt", "/opt/cni/bin", "/srv", "/usr/libexec",
		"/usr/local", "/var/cache", "/var/lib", "/var/local", "/var/log", "/var/opt", "/var/spool",
	}
	// kubeletFolders are the node's alone: a kubelet would delete what the host's kubelet keeps there.
	kubeletFolders = []string{"/var/lib/kubelet", "/var/log/containers", "/var/log/pods"}
	// kernelFolders are never merged.
	kernelFolders = []string{"/dev", "/proc", "/sys"}
)

// IsSystemFolder reports whether path is the root, or one of the folders that a start always tries to merge.
func IsSystemFolder(path string) bool { return path == "/" || cachedFolders()[path] }

var cachedFolders = sync.OnceValue(mergedFolders)

// mergedFolders returns the systemFolders and the folders above them. Some hosts have a link in
// place of one, such as /opt to /var/opt.
func mergedFolders() map[string]bool {
	merged := map[string]bool{}
	for _, folder := range systemFolders {
		for ; folder != "/" && !merged[folder]; folder = filepath.Dir(folder) {
			merged[folder] = true
			if target, err := filepath.EvalSymlinks(folder); err == nil {
				merged[target] = true
			}
		}
	}
	return merged
}

// isUsers reports whether the user can write to a folder. Root can write anywhere, but
// should not find a node's files in the host's system folders, so those never count.
func isUsers(folder string, system bool) bool {
	if system && ownerOf(folder) == ownerOf("/") {
		return false
	}
	return unix.Access(folder, unix.W_OK) == nil
}

func ownerOf(path string) uint32 {
	var stat unix.Stat_t
	_ = unix.Stat(path, &stat) // one that has just gone is passed over later
	return stat.Uid
}

// canList is false of an automounter's folder too, whose entries appear only when they are asked for.
func canList(folder string) bool {
	var fs unix.Statfs_t
	return unix.Access(folder, unix.R_OK|unix.X_OK) == nil &&
		unix.Statfs(folder, &fs) == nil && fs.Type != unix.AUTOFS_SUPER_MAGIC
}

// isClosed reports whether the user lacks that access. Such a path is of no use to the node, which
// may as well make its own. A file system that is mounted there is not asked: it may never answer.
func isClosed(path string, access uint32) bool {
	var stat unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, unix.AT_NO_AUTOMOUNT|unix.AT_STATX_DONT_SYNC, 0, &stat)
	if err != nil || stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 {
		return false
	}
	return unix.Access(path, access) != nil
}

func hasEntries(folder string) bool {
	dir, err := os.OpenFile(folder, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return false
	}
	defer dir.Close()
	_, err = dir.Readdirnames(1)
	return err != io.EOF //nolint:errorlint // it is never wrapped
}
