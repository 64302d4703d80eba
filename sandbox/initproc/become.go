package initproc

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"unsafe"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"crib/sandbox/caps"
)

// become gives up the sandbox's privileges and executes the program. Each step
// needs a right that a later one takes away.
func become(config Config) error {
	process := config.Process
	if err := enterDirectory(process.Cwd); err != nil {
		return badProcess{fmt.Errorf("enter the working directory %q: %w", process.Cwd, err)}
	}
	if err := limitBoundingSet(caps.SetOf(process.Capabilities.Bounding)); err != nil {
		return fmt.Errorf("drop capabilities: %w", err)
	}
	if err := setUser(process.User, config.SetGroups); err != nil {
		return fmt.Errorf("become uid %d, gid %d: %w", process.User.UID, process.User.GID, err)
	}
	if err := setCapabilities(process); err != nil {
		return fmt.Errorf("set capabilities: %w", err)
	}
	if process.NoNewPrivileges {
		if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
			return fmt.Errorf("set no_new_privs: %w", err)
		}
	}
	path, err := findProgram(process)
	if err != nil {
		return badProcess{err}
	}
	// Last, so that the profile need allow nothing of init's but execve(2).
	if err := loadSeccomp(config.Seccomp); err != nil {
		return fmt.Errorf("load the seccomp filter: %w", err)
	}
	return badProcess{explainExec(path, syscall.Exec(path, process.Args, process.Env))}
}

func enterDirectory(dir string) error {
	if err := unix.Chdir(dir); err != nil {
		return err
	}
	// A link in /proc can lead out of the root (CVE-2024-21626). getcwd(2) fails there.
	_, err := unix.Getwd()
	return err
}

func limitBoundingSet(keep caps.Set) error {
	for c := range 64 {
		if keep.Has(c) {
			continue
		}
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, uintptr(c), 0, 0, 0); errors.Is(err, unix.EINVAL) {
			break // past the last one that this kernel knows
		} else if err != nil {
			return err
		}
	}
	return nil
}

// setUser changes this thread only. Package syscall would stop and change all of them.
func setUser(user specs.User, setGroups bool) error {
	if err := unix.Prctl(unix.PR_SET_KEEPCAPS, 1, 0, 0, 0); err != nil {
		return err
	}
	if setGroups {
		groups := make([]int, len(user.AdditionalGids))
		for i, gid := range user.AdditionalGids {
			groups[i] = int(gid)
		}
		if err := unix.Setgroups(groups); err != nil {
			return err
		}
	}
	uid, gid := uintptr(user.UID), uintptr(user.GID)
	if _, _, errno := unix.RawSyscall(unix.SYS_SETRESGID, gid, gid, gid); errno != 0 {
		return errno
	}
	if _, _, errno := unix.RawSyscall(unix.SYS_SETRESUID, uid, uid, uid); errno != 0 {
		return errno
	}
	return nil
}

func setCapabilities(process *specs.Process) error {
	wanted := process.Capabilities
	permitted, effective := caps.SetOf(wanted.Permitted), caps.SetOf(wanted.Effective)
	inheritable, ambient := caps.SetOf(wanted.Inheritable), caps.SetOf(wanted.Ambient)
	if process.User.UID != 0 {
		effective = ambient // all that execve(2) will leave, so the search for the program sees what the user would
	}
	if !process.NoNewPrivileges {
		// Loading a seccomp filter then takes CAP_SYS_ADMIN. The program does not get it:
		// execve(2) works out both sets afresh from the bounding, inheritable and ambient ones.
		permitted |= 1 << unix.CAP_SYS_ADMIN
		effective |= 1 << unix.CAP_SYS_ADMIN
	}
	var halves [2]unix.CapUserData
	for i := range halves {
		shift := 32 * i
		halves[i] = unix.CapUserData{
			Permitted: uint32(permitted >> shift), Effective: uint32(effective >> shift), Inheritable: uint32(inheritable >> shift),
		}
	}
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &halves[0]); err != nil {
		return err
	}
	// The node has every capability in its ambient set.
	if err := unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0); err != nil {
		return err
	}
	for c := range ambient.All() {
		if err := unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_RAISE, uintptr(c), 0, 0); err != nil {
			return err
		}
	}
	return nil
}

// findProgram is exec.LookPath, whose package would be initialised too late.
func findProgram(process *specs.Process) (string, error) {
	name, search := process.Args[0], ""
	if strings.Contains(name, "/") {
		if err := unix.Access(name, unix.F_OK); errors.Is(err, unix.ENOENT) {
			return "", fmt.Errorf("execute %q: %w", name, err)
		}
		return name, nil
	}
	for _, variable := range process.Env {
		if value, ok := strings.CutPrefix(variable, "PATH="); ok {
			search = value
		}
	}
	for dir := range strings.SplitSeq(search, ":") {
		path := cmp.Or(dir, ".") + "/" + name
		if info, err := os.Stat(path); err == nil && !info.IsDir() && unix.Faccessat(unix.AT_FDCWD, path, unix.X_OK, unix.AT_EACCESS) == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%q: executable file not found in PATH (%s)", name, search)
}

func loadSeccomp(filter []byte) error {
	if len(filter) == 0 {
		return nil
	}
	program := unix.SockFprog{
		Len:    uint16(len(filter) / unix.SizeofSockFilter),
		Filter: (*unix.SockFilter)(unsafe.Pointer(&filter[0])),
	}
	if _, _, errno := unix.RawSyscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return nil
}

func explainExec(path string, err error) error {
	hint := ""
	switch {
	case errors.Is(err, unix.ENOENT):
		hint = " (the file exists, so its #! interpreter or its dynamic loader does not)"
	case errors.Is(err, unix.ENOEXEC):
		hint = " (it is for another processor, or a script without a #! line)"
	}
	return fmt.Errorf("execute %q: %w%s", path, err, hint)
}
