package initproc

import (
	"errors"
	"strconv"
	"syscall"
	"unsafe"

	"crib/sandbox/initproc/caps"
)

// execProgram drops the sandbox's privileges and executes the program. It returns only if it fails.
// The order matters: each step needs a privilege that a later one takes away.
func execProgram(c Config) error {
	if err := enterDirectory(c.Dir); err != nil {
		return BadProcess(stepError("enter the working directory "+strconv.Quote(c.Dir), err))
	}
	if err := limitBoundingSet(c.Bounding); err != nil {
		return stepError("drop capabilities", err)
	}
	if err := setUser(c); err != nil {
		return stepError("become uid "+strconv.Itoa(int(c.UID))+", gid "+strconv.Itoa(int(c.GID)), err)
	}
	if err := setCapabilities(c); err != nil {
		return stepError("set capabilities", err)
	}
	if c.NoNewPrivileges {
		if err := prctl(prSetNoNewPrivs, 1, 0); err != nil {
			return stepError("set no_new_privs", err)
		}
	}
	path, err := findProgram(c.Args[0], c.Env)
	if err != nil {
		return BadProcess(err)
	}
	if err := resetSignals(); err != nil {
		return stepError("reset the signals", err)
	}
	// The filter comes last, so that execve(2) is the only call of init's that the profile must allow.
	if err := loadSeccomp(c.Seccomp); err != nil {
		return stepError("load the seccomp filter", err)
	}
	err = syscall.Exec(path, c.Args, c.Env)
	return BadProcess(explainExec(path, err))
}

func enterDirectory(dir string) error {
	if err := syscall.Chdir(dir); err != nil {
		return err
	}
	// A link in /proc can lead out of the container's root (CVE-2024-21626). getcwd(2) fails in such a directory.
	_, err := syscall.Getwd()
	return err
}

// limitBoundingSet limits the capabilities that any later execve(2) can grant. See capabilities(7).
func limitBoundingSet(keep caps.Set) error {
	for c := range 64 {
		if keep.Has(c) {
			continue
		}
		err := prctl(syscall.PR_CAPBSET_DROP, uintptr(c), 0)
		if errors.Is(err, syscall.EINVAL) {
			break // past the last capability that this kernel knows
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// setUser changes the ids of this thread only. Package syscall's wrappers would stop and change every thread.
func setUser(c Config) error {
	// Leaving uid 0 would otherwise clear the capabilities, which setCapabilities still needs.
	if err := prctl(syscall.PR_SET_KEEPCAPS, 1, 0); err != nil {
		return err
	}
	if c.SetGroups {
		groups := unsafe.Pointer(unsafe.SliceData(c.Groups))
		if err := rawSyscall(syscall.SYS_SETGROUPS, uintptr(len(c.Groups)), uintptr(groups)); err != nil {
			return err
		}
	}
	uid, gid := uintptr(c.UID), uintptr(c.GID)
	if err := rawSyscall(syscall.SYS_SETRESGID, gid, gid, gid); err != nil {
		return err
	}
	return rawSyscall(syscall.SYS_SETRESUID, uid, uid, uid)
}

func setCapabilities(c Config) error {
	if c.UID != 0 {
		// After execve(2), a user other than root has only the ambient set.
		// Drop the rest now, so that findProgram sees only the files that this user can.
		c.Effective = c.Ambient
	}
	if !c.NoNewPrivileges {
		// Without no_new_privs, loading a seccomp filter takes CAP_SYS_ADMIN. The program does not inherit it:
		// execve(2) computes both of these sets afresh, from the bounding, inheritable and ambient sets.
		c.Permitted |= 1 << capSysAdmin
		c.Effective |= 1 << capSysAdmin
	}
	header := struct{ version, pid uint32 }{version: capabilityVersion3}
	halves := [2]struct{ effective, permitted, inheritable uint32 }{
		{uint32(c.Effective), uint32(c.Permitted), uint32(c.Inheritable)},
		{uint32(c.Effective >> 32), uint32(c.Permitted >> 32), uint32(c.Inheritable >> 32)},
	}
	err := rawSyscall(syscall.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&halves)))
	if err != nil {
		return err
	}
	// Init inherited the node's ambient set, which has every capability.
	if err := prctl(prCapAmbient, prCapAmbientClearAll, 0); err != nil {
		return err
	}
	for capability := range c.Ambient.All() {
		if err := prctl(prCapAmbient, prCapAmbientRaise, uintptr(capability)); err != nil {
			return err
		}
	}
	return nil
}

func loadSeccomp(filter string) error {
	if filter == "" {
		return nil
	}
	program := syscall.SockFprog{
		Len:    uint16(len(filter) / syscall.SizeofSockFilter),
		Filter: (*syscall.SockFilter)(unsafe.Pointer(&[]byte(filter)[0])),
	}
	return rawSyscall(sysSeccomp, seccompSetModeFilter, 0, uintptr(unsafe.Pointer(&program)))
}
