package initproc

import (
	"errors"
	"strconv"
	"syscall"
	"unsafe"

	"crib/sandbox/initproc/caps"
)

// become gives up the sandbox's privileges and executes the program. Each step
// needs a right that a later one takes away.
func become(c Config) error {
	if err := enterDirectory(c.Dir); err != nil {
		return BadProcess(failed("enter the working directory "+strconv.Quote(c.Dir), err))
	}
	if err := limitBoundingSet(c.Bounding); err != nil {
		return failed("drop capabilities", err)
	}
	if err := setUser(c); err != nil {
		return failed("become uid "+strconv.Itoa(int(c.UID))+", gid "+strconv.Itoa(int(c.GID)), err)
	}
	if err := setCapabilities(c); err != nil {
		return failed("set capabilities", err)
	}
	if c.NoNewPrivileges {
		if err := prctl(prSetNoNewPrivs, 1, 0); err != nil {
			return failed("set no_new_privs", err)
		}
	}
	path, err := findProgram(c.Args[0], c.Env)
	if err != nil {
		return BadProcess(err)
	}
	// Last, so that the profile need allow nothing of init's but execve(2).
	if err := loadSeccomp(c.Seccomp); err != nil {
		return failed("load the seccomp filter", err)
	}
	return BadProcess(explainExec(path, syscall.Exec(path, c.Args, c.Env)))
}

func enterDirectory(dir string) error {
	if err := syscall.Chdir(dir); err != nil {
		return err
	}
	// A link in /proc can lead out of the root (CVE-2024-21626). getcwd(2) fails there.
	_, err := syscall.Getwd()
	return err
}

func limitBoundingSet(keep caps.Set) error {
	for c := range 64 {
		if keep.Has(c) {
			continue
		}
		if err := prctl(syscall.PR_CAPBSET_DROP, uintptr(c), 0); errors.Is(err, syscall.EINVAL) {
			break // past the last one that this kernel knows
		} else if err != nil {
			return err
		}
	}
	return nil
}

// setUser changes this thread only. Package syscall's wrappers would stop and change all of them.
func setUser(c Config) error {
	if err := prctl(syscall.PR_SET_KEEPCAPS, 1, 0); err != nil {
		return err
	}
	if c.SetGroups {
		if err := call(syscall.SYS_SETGROUPS, uintptr(len(c.Groups)), uintptr(unsafe.Pointer(unsafe.SliceData(c.Groups)))); err != nil {
			return err
		}
	}
	uid, gid := uintptr(c.UID), uintptr(c.GID)
	if err := call(syscall.SYS_SETRESGID, gid, gid, gid); err != nil {
		return err
	}
	return call(syscall.SYS_SETRESUID, uid, uid, uid)
}

func setCapabilities(c Config) error {
	if c.UID != 0 {
		c.Effective = c.Ambient // all that execve(2) will leave, so the search for the program sees what the user would
	}
	if !c.NoNewPrivileges {
		// Loading a seccomp filter then takes CAP_SYS_ADMIN. The program does not get it:
		// execve(2) works out both sets afresh from the bounding, inheritable and ambient ones.
		c.Permitted |= 1 << capSysAdmin
		c.Effective |= 1 << capSysAdmin
	}
	header := struct{ version, pid uint32 }{version: capabilityVersion3}
	halves := [2]struct{ effective, permitted, inheritable uint32 }{
		{uint32(c.Effective), uint32(c.Permitted), uint32(c.Inheritable)},
		{uint32(c.Effective >> 32), uint32(c.Permitted >> 32), uint32(c.Inheritable >> 32)},
	}
	if err := call(syscall.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&halves))); err != nil {
		return err
	}
	// The node has every capability in its ambient set.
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
	return call(sysSeccomp, seccompSetModeFilter, 0, uintptr(unsafe.Pointer(&program)))
}
