package machine

import (
	"encoding/binary"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"crib/lab/machine/unotify"
	"crib/lab/nodeview"
	"crib/sandbox/process/cgroup"
)

// The kubelet learns the node's usage in three ways, and a mount can stand in for only one of them:
//
//	disk     statfs(2), which reads no file
//	memory   openat2(2) of the root cgroup's files; on cgroup v2 with RESOLVE_NO_XDEV, which refuses a mounted file
//	pids     /proc/loadavg
//
// So the role answers those two system calls. That also tells it when to measure, and it needs no timer.

const loadAverageFile = "/proc/loadavg"

// CheckUsage returns the reason why a kubelet on this host sees the whole computer's usage, if it does.
var CheckUsage = sync.OnceValue(unotify.Check)

// interceptCalls gives the node's usage to the kubelet that this thread is about to start, and taps its drivers.
// A thread can have only one filter for both.
func (m *machine) interceptCalls() error {
	if why := CheckUsage(); why != nil {
		slog.Warn("the kubelet sees the whole computer's usage, and its calls to your drivers are not traced", "reason", why)
		return nil // a kubelet runs well without, since it then has no thresholds
	}
	err := unotify.Intercept(map[int32]unotify.Handler{
		unix.SYS_STATFS: m.statfs, unix.SYS_OPENAT2: m.openat2,
		unix.SYS_CONNECT: m.drivers.Connect, unix.SYS_BIND: m.drivers.Bind,
	})
	if err != nil {
		return fmt.Errorf("intercept the kubelet's system calls: %w", err)
	}
	return m.view.put(loadAverageFile, loadAverage(0))
}

// loadAverage has one length, so that it can be rewritten while it is read. The kubelet takes only the count.
func loadAverage(threads uint64) string { return fmt.Sprintf("0.00 0.00 0.00 1/%-10d 1\n", threads) }

// memoryFiles has the text of each file from which cAdvisor works out the working set, which is the usage less
// the inactive file pages. The true root of cgroup v2 has no memory.max, and there it goes by "anon" and "file".
var memoryFiles = map[string]string{
	"/sys/fs/cgroup/memory/memory.usage_in_bytes": "%d\n",
	"/sys/fs/cgroup/memory/memory.stat":           "rss %[1]d\ntotal_rss %[1]d\ntotal_inactive_file 0\n",
	"/sys/fs/cgroup/memory.current":               "%d\n",
	"/sys/fs/cgroup/memory.stat":                  "anon %d\nfile 0\ninactive_file 0\n",
}

// openat2 answers openat2(dirfd, path, how, size) for the memoryFiles, and for a cgroup's pretended limits.
func (m *machine) openat2(call *unotify.Call) error {
	dirfd := int32(call.Args[0])
	if dirfd < 0 {
		return nil // cgroup files are opened relative to a descriptor
	}
	path, err := call.Path(call.Args[1])
	if err != nil {
		return err
	}
	dir, err := os.Readlink(call.Proc(fmt.Sprint("fd/", dirfd)))
	if err != nil {
		return err
	}
	path = filepath.Join(dir, path)
	if dir == cgroup.Root && m.isPretended(path) {
		return discardWrites(call)
	}
	format, ok := memoryFiles[path]
	if !ok {
		return nil
	}
	memory, pids, err := m.processShares()
	if err != nil {
		return err
	}
	// Each round of eviction looks at the memory before the pids, so this is in time.
	if err := m.view.write(loadAverageFile, loadAverage(pids.Used)); err != nil {
		slog.Warn("the node's count of pids is out of date", "error", err)
	}
	return call.ReturnFile(fmt.Sprintf(format, memory.Used))
}

// statfs answers statfs(path, result) for the file system that has the sandbox's data, and for the image disk.
func (m *machine) statfs(call *unotify.Call) error {
	path, err := call.Path(call.Args[0])
	if err != nil || !filepath.IsAbs(path) {
		return err
	}
	var result, data unix.Statfs_t
	if err := unix.Statfs(m.layout.Data, &data); err != nil {
		return err
	}
	path = call.Proc("root") + path
	if unix.Statfs(path, &result) != nil {
		return nil //nolint:nilerr // the kernel gives the kubelet that error
	}
	// cAdvisor may ask at any mount point of the device. Subvolumes of btrfs differ in the second half of the id.
	isImageDisk := m.hasImageDisk() && result.Type == unix.TMPFS_MAGIC && onSameDevice(path, nodeview.ImageDisk)
	if !isImageDisk && (result.Type != data.Type || result.Fsid.Val[0] != data.Fsid.Val[0]) {
		return nil
	}
	disk, imageDisk, err := m.diskUsages()
	if err != nil {
		return err
	}
	if isImageDisk {
		disk, result.Files = imageDisk, data.Files
	}
	setDiskFigures(&result, disk)
	encoded, err := binary.Append(nil, binary.NativeEndian, result)
	if err != nil {
		return err
	}
	return call.ReturnData(call.Args[1], encoded)
}

// setDiskFigures puts the node's figures in place of the real ones.
func setDiskFigures(s *unix.Statfs_t, disk diskUsage) {
	block := uint64(4096)
	for disk.Capacity%block != 0 { // so that --disk is met to the byte
		block /= 2
	}
	s.Bsize, s.Frsize = int64(block), int64(block)
	s.Blocks = disk.Capacity / block
	s.Bfree = (disk.Capacity - disk.Used) / block
	s.Bavail = s.Bfree
	s.Ffree = s.Files - min(disk.inodes, s.Files)
}
