package fastforward

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// poller is a descriptor that wakes a Go program, or 0.
//
// A Go program with no work waits in epoll_wait(2) until its next timer, by the real clock. It has an eventfd with
// which to interrupt that wait itself. After a write to it, the program reads the clock again. One from before
// Go 1.23, such as an old etcd, has no eventfd, and notices a jump at its next timer.
type poller int

// openPoller takes a copy of a process's eventfd, which is the one that its epoll instance watches.
func openPoller(pid int) (poller, error) {
	dir := fmt.Sprint("/proc/", pid)
	infos, _ := filepath.Glob(dir + "/fdinfo/*")
	for _, path := range infos {
		info, _ := os.ReadFile(path) // it may have been closed
		for line := range strings.Lines(string(info)) {
			var watched int
			var events uint32
			if _, err := fmt.Sscanf(line, "tfd: %d events: %x", &watched, &events); err != nil || events&unix.EPOLLET != 0 {
				continue // Go watches all of the program's own files with EPOLLET
			}
			if target, _ := os.Readlink(fmt.Sprint(dir, "/fd/", watched)); target == "anon_inode:[eventfd]" {
				fd, err := copyDescriptor(pid, watched)
				return poller(fd), err
			}
		}
	}
	return 0, nil
}

func copyDescriptor(pid, fd int) (int, error) {
	pidfd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return 0, os.NewSyscallError("pidfd_open", err)
	}
	defer unix.Close(pidfd)
	ours, err := unix.PidfdGetfd(pidfd, fd, 0)
	return max(ours, 0), os.NewSyscallError("pidfd_getfd", err)
}

func (p poller) wake() {
	if p > 0 {
		_, _ = unix.Write(int(p), binary.NativeEndian.AppendUint64(nil, 1)) // it fails only if a wake is pending
	}
}

func (p poller) close() {
	if p > 0 {
		unix.Close(int(p))
	}
}
