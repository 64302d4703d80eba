package seccomp

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	moby "github.com/moby/profiles/seccomp"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

const (
	allowed = unix.SECCOMP_RET_ALLOW
	denied  = unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)
)

// verdict runs the filter in a virtual machine, whose loads are big-endian.
func verdict(t *testing.T, profile *specs.LinuxSeccomp, arch, number uint32, args ...uint64) uint32 {
	t.Helper()
	program, err := generate(profile)
	if err != nil {
		t.Fatal(err)
	}
	vm, err := bpf.NewVM(program)
	if err != nil {
		t.Fatal(err)
	}
	words := [16]uint32{number, arch}
	for i, arg := range args {
		words[4+2*i], words[5+2*i] = uint32(arg), high(arg)
	}
	data, _ := binary.Append(nil, binary.BigEndian, words)
	result, err := vm.Run(data)
	if err != nil {
		t.Fatal(err)
	}
	return uint32(result)
}

var native = uint32(architectures(&specs.LinuxSeccomp{})[0].ID)

func TestDefaultProfile(t *testing.T) {
	profile, err := moby.GetDefaultProfile(&specs.Spec{Process: &specs.Process{Capabilities: &specs.LinuxCapabilities{}}})
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		arch, number uint32
		arg          uint64
		want         uint32
	}{
		"read":              {native, unix.SYS_READ, 0, allowed},
		"mount":             {native, unix.SYS_MOUNT, 0, denied},
		"a fork":            {native, unix.SYS_CLONE, uint64(unix.SIGCHLD), allowed},
		"a user namespace":  {native, unix.SYS_CLONE, unix.CLONE_NEWUSER, denied},
		"clone3":            {native, unix.SYS_CLONE3, 0, noSuchCall.Val},
		"a future call":     {native, 900, 0, noSuchCall.Val},
		"x32":               {native, x32Bit | unix.SYS_READ, 0, noSuchCall.Val},
		"another processor": {unix.AUDIT_ARCH_S390X, unix.SYS_READ, 0, unix.SECCOMP_RET_KILL_PROCESS},
	} {
		if got := verdict(t, profile, c.arch, c.number, c.arg); got != c.want {
			t.Errorf("%s: got %#x, want %#x", name, got, c.want)
		}
	}
}

func holds(c specs.LinuxSeccompArg, arg uint64) bool {
	return map[specs.LinuxSeccompOperator]bool{
		specs.OpEqualTo: arg == c.Value, specs.OpNotEqual: arg != c.Value, specs.OpMaskedEqual: arg&c.Value == c.ValueTwo,
		specs.OpLessThan: arg < c.Value, specs.OpLessEqual: arg <= c.Value, specs.OpGreaterThan: arg > c.Value, specs.OpGreaterEqual: arg >= c.Value,
	}[c.Op]
}

func TestConditionsAgreeWithGo(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	value := func() uint64 { return random.Uint64N(3)<<32 | random.Uint64N(3) } // so that halves often tie
	operators := []specs.LinuxSeccompOperator{
		specs.OpEqualTo, specs.OpNotEqual, specs.OpMaskedEqual, specs.OpLessThan, specs.OpLessEqual, specs.OpGreaterThan, specs.OpGreaterEqual,
	}
	for range 5000 {
		args := []uint64{value(), value()}
		rule := specs.LinuxSyscall{Names: []string{"read"}, Action: specs.ActErrno}
		var results []bool
		for range 2 {
			c := specs.LinuxSeccompArg{Index: random.UintN(2), Op: operators[random.IntN(len(operators))], Value: value(), ValueTwo: value()}
			rule.Args, results = append(rule.Args, c), append(results, holds(c, args[c.Index]))
		}
		want := !slices.Contains(results, false)
		if rule.Args[0].Index == rule.Args[1].Index {
			want = slices.Contains(results, true)
		}
		profile := &specs.LinuxSeccomp{DefaultAction: specs.ActAllow, Syscalls: []specs.LinuxSyscall{rule}}
		if got := verdict(t, profile, native, unix.SYS_READ, args...) == denied; got != want {
			t.Fatalf("%+v on %#x: matched is %v", rule.Args, args, got)
		}
	}
}
