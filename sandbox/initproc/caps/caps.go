// Package caps maps the names of Linux capabilities to their numbers.
package caps

import (
	"iter"
	"slices"
)

// Names lists every capability in the kernel's order, so an index is its number.
var Names = []string{
	"CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_DAC_READ_SEARCH", "CAP_FOWNER", "CAP_FSETID", "CAP_KILL",
	"CAP_SETGID", "CAP_SETUID", "CAP_SETPCAP", "CAP_LINUX_IMMUTABLE", "CAP_NET_BIND_SERVICE",
	"CAP_NET_BROADCAST", "CAP_NET_ADMIN", "CAP_NET_RAW", "CAP_IPC_LOCK", "CAP_IPC_OWNER",
	"CAP_SYS_MODULE", "CAP_SYS_RAWIO", "CAP_SYS_CHROOT", "CAP_SYS_PTRACE", "CAP_SYS_PACCT",
	"CAP_SYS_ADMIN", "CAP_SYS_BOOT", "CAP_SYS_NICE", "CAP_SYS_RESOURCE", "CAP_SYS_TIME",
	"CAP_SYS_TTY_CONFIG", "CAP_MKNOD", "CAP_LEASE", "CAP_AUDIT_WRITE", "CAP_AUDIT_CONTROL",
	"CAP_SETFCAP", "CAP_MAC_OVERRIDE", "CAP_MAC_ADMIN", "CAP_SYSLOG", "CAP_WAKE_ALARM",
	"CAP_BLOCK_SUSPEND", "CAP_AUDIT_READ", "CAP_PERFMON", "CAP_BPF", "CAP_CHECKPOINT_RESTORE",
}

// Set has bit n set for capability n.
type Set uint64

// SetOf returns the set of those names that are in Names.
func SetOf(names []string) (s Set) {
	for c, name := range Names {
		if slices.Contains(names, name) {
			s |= 1 << c
		}
	}
	return s
}

// Has reports whether capability c is in the set.
func (s Set) Has(c int) bool { return s&(1<<c) != 0 }

// All yields the numbers in the set.
func (s Set) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for c := range Names {
			if s.Has(c) && !yield(c) {
				return
			}
		}
	}
}

// Names returns the names in the set.
func (s Set) Names() (names []string) {
	for c := range s.All() {
		names = append(names, Names[c])
	}
	return names
}
