// Package seccomp compiles an OCI seccomp profile to the classic BPF that the kernel runs at each system call.
//
//	for each architecture:           is the call of this one?
//	  for each run of call numbers:    is the number below the next run?
//	    for each rule with conditions:   do the arguments match? then its action
//	    the action for all else
//	kill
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

// x32Bit marks the calls of an ABI that distributions no longer enable. Left open, it would be a way around the rules.
const x32Bit = 0x40000000

type code []bpf.Instruction

// Compile returns an array of struct sock_filter. There is none for a nil profile.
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
	return slices.ContainsFunc([]*arch.Info{arch.X86_64, arch.I386, arch.AARCH64, arch.ARM}, func(table *arch.Info) bool {
		_, ok := table.SyscallNames[name]
		return ok
	})
}

// architectures returns this machine's, and its 32-bit sibling if the profile lists that.
func architectures(profile *specs.LinuxSeccomp) []*arch.Info {
	native, sibling, siblingName := arch.X86_64, arch.I386, specs.ArchX86
	if runtime.GOARCH == "arm64" {
		native, sibling, siblingName = arch.AARCH64, arch.ARM, specs.ArchARM
	}
	if slices.Contains(profile.Architectures, siblingName) {
		return []*arch.Info{native, sibling}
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
		program = append(program, only(bpf.JumpEqual, uint32(table.ID), body)...)
	}
	return append(program, bpf.RetConstant{Val: unix.SECCOMP_RET_KILL_PROCESS}), nil
}

// only runs body, which returns, if the test holds. A conditional jump is too short to pass a long body by itself.
func only(test bpf.JumpTest, value uint32, body code) code {
	return append(code{bpf.JumpIf{Cond: test, Val: value, SkipTrue: 1}, bpf.Jump{Skip: uint32(len(body))}}, body...)
}

func forArchitecture(profile *specs.LinuxSeccomp, table *arch.Info) (code, error) {
	otherwise, err := action(profile.DefaultAction, profile.DefaultErrnoRet)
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
	// Each entry holds from its number up to the next entry's.
	from := map[int]code{0: {otherwise}, x32Bit: {noSuchCall}}
	for _, number := range slices.Sorted(maps.Keys(rules)) {
		if from[number], err = forCall(rules[number], otherwise); err != nil {
			return nil, fmt.Errorf("%s: %w", table.SyscallNumbers[number], err)
		}
		from[number+1] = code{otherwise}
	}
	// A C library falls back from a call newer than the profile only if that seems not to exist.
	if len(rules) > 0 && profile.DefaultAction == specs.ActErrno {
		from[slices.Max(slices.Collect(maps.Keys(rules)))+1] = code{noSuchCall}
	}

	program, current := code{bpf.LoadAbsolute{Off: numberOffset, Size: 4}}, from[0]
	for _, start := range slices.Sorted(maps.Keys(from)) {
		if !slices.Equal(from[start], current) {
			program = append(program, only(bpf.JumpLessThan, uint32(start), current)...)
			current = from[start]
		}
	}
	return append(program, current...), nil
}

// forCall tries the rules with conditions in order, and then the first without.
func forCall(rules []specs.LinuxSyscall, otherwise bpf.RetConstant) (program code, err error) {
	var plain *bpf.RetConstant
	for _, rule := range rules {
		result, err := action(rule.Action, rule.ErrnoRet)
		if err != nil {
			return nil, err
		}
		if len(rule.Args) == 0 {
			plain = cmp.Or(plain, &result)
			continue
		}
		for _, conditions := range alternatives(rule.Args) {
			guarded := code{result}
			for _, condition := range conditions {
				if guarded, err = guard(condition, guarded); err != nil {
					return nil, err
				}
			}
			program = append(program, guarded...)
		}
	}
	return append(program, *cmp.Or(plain, &otherwise)), nil
}

var noSuchCall = bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)}

var actions = map[specs.LinuxSeccompAction]uint32{
	specs.ActAllow: unix.SECCOMP_RET_ALLOW, specs.ActLog: unix.SECCOMP_RET_LOG,
	specs.ActErrno: unix.SECCOMP_RET_ERRNO, specs.ActTrace: unix.SECCOMP_RET_TRACE, specs.ActTrap: unix.SECCOMP_RET_TRAP,
	specs.ActKill: unix.SECCOMP_RET_KILL_THREAD, specs.ActKillThread: unix.SECCOMP_RET_KILL_THREAD,
	specs.ActKillProcess: unix.SECCOMP_RET_KILL_PROCESS,
}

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
