// Package proctable finds the processes of an exec or a container by scanning /proc,
// which is the only way where there is no cgroup.
//
// Read proctable.go first, which finds and kills them. usage.go measures them.
package proctable

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// killTimeout bounds KillAll: even SIGKILL does not end a process in uninterruptible sleep.
const killTimeout = 5 * time.Second

// Match picks processes by pid.
type Match func(pid int) bool

// InSession matches the members of the session that leader started.
func InSession(leader int) Match {
	return func(pid int) bool {
		session, err := unix.Getsid(pid)
		return err == nil && session == leader
	}
}

// Under matches the children of the ancestors, their children, and so on.
func Under(ancestors ...int) Match {
	return func(pid int) bool {
		for fields := statFields(pid); fields != nil; fields = statFields(pid) {
			pid, _ = strconv.Atoi(fields[parentField]) // 0 for PID 1, which ends the walk
			if slices.Contains(ancestors, pid) {
				return true
			}
		}
		return false
	}
}

// MountNamespace returns the inode number of a process's mount namespace, or 0 if the process has ended.
// The kernel reuses the number once the namespace is gone, so hold a namespace open while you rely on it.
func MountNamespace(pid int) uint64 {
	var stat unix.Stat_t
	if unix.Stat(fmt.Sprintf("/proc/%d/ns/mnt", pid), &stat) != nil {
		return 0
	}
	return stat.Ino
}

// InMountNamespace matches the processes in any of the mount namespaces.
func InMountNamespace(namespaces ...uint64) Match {
	return func(pid int) bool { return slices.Contains(namespaces, MountNamespace(pid)) }
}

// PIDs lists the processes of the sandbox.
func PIDs() ([]int, error) {
	proc, err := os.Open("/proc")
	if err != nil {
		return nil, err
	}
	defer proc.Close()
	names, err := proc.Readdirnames(0)
	var pids []int
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

// KillAll kills the matching processes. It scans again until none is left,
// since one may fork between the scan and the kill.
func KillAll(match Match) {
	for start := time.Now(); time.Since(start) < killTimeout; time.Sleep(time.Millisecond) {
		pids, err := PIDs()
		if err != nil {
			continue
		}
		alive := false
		for _, pid := range pids {
			if !match(pid) {
				continue
			}
			err := syscall.Kill(pid, syscall.SIGKILL)
			if err == nil && !isZombie(pid) {
				alive = true
			}
		}
		if !alive {
			return
		}
	}
	slog.Warn("some processes have not died of SIGKILL", "after", killTimeout)
}

// Parent returns the pid of a process's parent, or 0 if the process is gone.
func Parent(pid int) int {
	fields := statFields(pid)
	if fields == nil {
		return 0
	}
	parent, _ := strconv.Atoi(fields[parentField])
	return parent
}

// IsFork reports whether a process has yet to execute a program of its own.
func IsFork(pid int) bool {
	const forkNoExec = 0x40 // PF_FORKNOEXEC
	fields := statFields(pid)
	if fields == nil {
		return false
	}
	flags, _ := strconv.Atoi(fields[flagsField])
	return flags&forkNoExec != 0
}

func isZombie(pid int) bool {
	fields := statFields(pid)
	return fields == nil || fields[stateField] == "Z"
}

// Positions in /proc/PID/stat, numbered as in proc_pid_stat(5).
const (
	stateField, parentField                  = 3, 4
	flagsField                               = 9
	minorFaultsField, childMinorFaultsField  = 10, 11
	majorFaultsField, childMajorFaultsField  = 12, 13
	userTimeField, systemTimeField           = 14, 15
	childUserTimeField, childSystemTimeField = 16, 17
	threadsField                             = 20
)

// statFields returns /proc/PID/stat indexed by field number, or nil if the process is gone.
func statFields(pid int) []string { return readStat(fmt.Sprint("/proc/", pid)) }

func readStat(dir string) []string {
	data, err := os.ReadFile(dir + "/stat")
	// Field 2 is the command's name in parentheses. It may hold spaces and parentheses, so split only what follows.
	end := bytes.LastIndexByte(data, ')')
	if err != nil || end < 0 {
		return nil
	}
	return append(make([]string, stateField), strings.Fields(string(data[end+1:]))...)
}
