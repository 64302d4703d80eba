// Package seccomp compiles an OCI seccomp profile to a filter: a classic BPF program that
// the kernel runs at each system call, to allow or refuse it. The filter has this shape:
//
//	for each architecture, if the call is of that architecture:
//	  for each range of call numbers with the same rules, if the call is in that range:
//	    for each rule with conditions, if the arguments match: return the rule's action
//	    return the action of the rule without conditions, or else the default
//	kill the process
//
// Read seccomp.go first. conditions.go compares the arguments.
package seccomp

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"runtime"
	"slices"

	"github.com/elastic/go-seccomp-bpf/arch"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// Offsets in struct seccomp_data.
const (
	numberOffset = 0
	archOffset   = 4
	argsOffset   = 16
)

// x32Bit is set in the call numbers of the x32 ABI, which distributions have turned off.
// The filter refuses them all, or they would be a way around the rules.
const x32Bit = 0x40000000

type code []bpf.Instruction

// Compile returns the filter as an array of the kernel's struct sock_filter, or nil for a nil profile.
func Compile(profile *specs.LinuxSeccomp) ([]byte, error) {
	if profile == nil {
		return nil, nil
	}
	program, err := generate(profile)
	if err != nil {
		return nil, err
	}
	if len(program) > unix.BPF_MAXINSNS {
		return nil, fmt.Errorf("it takes %d instructions, and the kernel allows %d", len(program), unix.BPF_MAXINSNS)
	}
	raw, err := bpf.Assemble(program)
	if err != nil {
		return nil, err
	}
	return binary.Append(nil, binary.NativeEndian, raw)
}

// Known reports whether name is a system call on any architecture that crib has a table for.
func Known(name string) bool {
	tables := []*arch.Info{arch.X86_64, arch.I386, arch.AARCH64, arch.ARM}
	return slices.ContainsFunc(tables, func(table *arch.Info) bool {
		_, ok := table.SyscallNames[name]
		return ok
	})
}

// architectures returns this machine's architecture, and its 32-bit variant if the profile lists that.
func architectures(profile *specs.LinuxSeccomp) []*arch.Info {
	native, compat, compatName := arch.X86_64, arch.I386, specs.ArchX86
	if runtime.GOARCH == "arm64" {
		native, compat, compatName = arch.AARCH64, arch.ARM, specs.ArchARM
	}
	if slices.Contains(profile.Architectures, compatName) {
		return []*arch.Info{native, compat}
	}
	return []*arch.Info{native}
}

func generate(profile *specs.LinuxSeccomp) (code, error) {
	program := code{bpf.LoadAbsolute{Off: archOffset, Size: 4}}
	for _, table := range architectures(profile) {
		body, err := forArchitecture(profile, table)
		if err != nil {
			return nil, err
		}
		program = append(program, ifThen(bpf.JumpEqual, uint32(table.ID), body)...)
	}
	return append(program, bpf.RetConstant{Val: unix.SECCOMP_RET_KILL_PROCESS}), nil
}

// ifThen returns code that runs body if the test holds, and else skips it. body must end in a return.
// A conditional jump reaches only 255 instructions, so an unconditional one does the skipping.
func ifThen(test bpf.JumpTest, value uint32, body code) code {
	return append(code{bpf.JumpIf{Cond: test, Val: value, SkipTrue: 1}, bpf.Jump{Skip: uint32(len(body))}}, body...)
}

// forArchitecture returns the code that decides every call of one architecture.
func forArchitecture(profile *specs.LinuxSeccomp, table *arch.Info) (code, error) {
	defaultAction, err := action(profile.DefaultAction, profile.DefaultErrnoRet)
	if err != nil {
		return nil, fmt.Errorf("defaultAction: %w", err)
	}
	rules := map[int][]specs.LinuxSyscall{}
	for _, rule := range profile.Syscalls {
		for _, name := range rule.Names {
			if number, ok := table.SyscallNames[name]; ok {
				rules[number] = append(rules[number], rule)
			}
		}
	}
	// ranges maps the first call number of each range to its code. A range ends where the next begins.
	ranges := map[int]code{0: {defaultAction}, x32Bit: {noSuchCall}}
	for _, number := range slices.Sorted(maps.Keys(rules)) {
		ranges[number], err = forCall(rules[number], defaultAction)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", table.SyscallNumbers[number], err)
		}
		ranges[number+1] = code{defaultAction}
	}
	// Calls newer than any in the profile get ENOSYS. Only on that error does a C library fall back to an older call.
	if len(rules) > 0 && profile.DefaultAction == specs.ActErrno {
		ranges[slices.Max(slices.Collect(maps.Keys(rules)))+1] = code{noSuchCall}
	}

	program, current := code{bpf.LoadAbsolute{Off: numberOffset, Size: 4}}, ranges[0]
	for _, start := range slices.Sorted(maps.Keys(ranges)) {
		if !slices.Equal(ranges[start], current) {
			program = append(program, ifThen(bpf.JumpLessThan, uint32(start), current)...)
			current = ranges[start]
		}
	}
	return append(program, current...), nil
}

// forCall returns the code for one system call. It tries the rules with conditions in order.
// If none matches, the first rule without conditions decides, or else the default.
func forCall(rules []specs.LinuxSyscall, defaultAction bpf.RetConstant) (program code, err error) {
	var unconditional *bpf.RetConstant
	for _, rule := range rules {
		result, err := action(rule.Action, rule.ErrnoRet)
		if err != nil {
			return nil, err
		}
		if len(rule.Args) == 0 {
			unconditional = cmp.Or(unconditional, &result)
			continue
		}
		for _, conditions := range alternatives(rule.Args) {
			body := code{result}
			for _, condition := range conditions {
				body, err = ifArgument(condition, body)
				if err != nil {
					return nil, err
				}
			}
			program = append(program, body...)
		}
	}
	return append(program, *cmp.Or(unconditional, &defaultAction)), nil
}

var noSuchCall = bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)}

var actions = map[specs.LinuxSeccompAction]uint32{
	specs.ActAllow: unix.SECCOMP_RET_ALLOW, specs.ActLog: unix.SECCOMP_RET_LOG,
	specs.ActErrno: unix.SECCOMP_RET_ERRNO, specs.ActTrace: unix.SECCOMP_RET_TRACE, specs.ActTrap: unix.SECCOMP_RET_TRAP,
	specs.ActKill: unix.SECCOMP_RET_KILL_THREAD, specs.ActKillThread: unix.SECCOMP_RET_KILL_THREAD,
	specs.ActKillProcess: unix.SECCOMP_RET_KILL_PROCESS,
}

// action returns the instruction that ends the filter with the named action.
func action(name specs.LinuxSeccompAction, errno *uint) (bpf.RetConstant, error) {
	value, ok := actions[name]
	if !ok {
		return bpf.RetConstant{}, fmt.Errorf("action %q is not one of %q", name, slices.Sorted(maps.Keys(actions)))
	}
	if name == specs.ActErrno || name == specs.ActTrace {
		value |= uint32(*cmp.Or(errno, new(uint(unix.EPERM)))) & unix.SECCOMP_RET_DATA
	}
	return bpf.RetConstant{Val: value}, nil
}
