package seccomp

import (
	"fmt"
	"slices"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/net/bpf"
)

// alternatives reads a rule as runc does: all its conditions must hold, unless
// two are about the same argument, and then any one will do.
func alternatives(conditions []specs.LinuxSeccompArg) [][]specs.LinuxSeccompArg {
	seen := map[uint]bool{}
	for _, condition := range conditions {
		if seen[condition.Index] {
			return slices.Collect(slices.Chunk(conditions, 1))
		}
		seen[condition.Index] = true
	}
	return [][]specs.LinuxSeccompArg{conditions}
}

// orderings has, for each, the test of the high halves that settles it, and the test of the low ones.
var orderings = map[specs.LinuxSeccompOperator][2]bpf.JumpTest{
	specs.OpNotEqual:     {bpf.JumpNotEqual, bpf.JumpNotEqual},
	specs.OpLessThan:     {bpf.JumpLessThan, bpf.JumpLessThan},
	specs.OpLessEqual:    {bpf.JumpLessThan, bpf.JumpLessOrEqual},
	specs.OpGreaterThan:  {bpf.JumpGreaterThan, bpf.JumpGreaterThan},
	specs.OpGreaterEqual: {bpf.JumpGreaterThan, bpf.JumpGreaterOrEqual},
}

// guard runs body if the condition holds, and else jumps past it. BPF has 32 bits, so it compares in halves.
func guard(c specs.LinuxSeccompArg, body code) (code, error) {
	if c.Index > 5 {
		return nil, fmt.Errorf("a system call has no argument %d", c.Index)
	}
	loadLow := bpf.LoadAbsolute{Off: argsOffset + 8*uint32(c.Index), Size: 4}
	loadHigh := bpf.LoadAbsolute{Off: loadLow.Off + 4, Size: 4}
	past := uint8(len(body))

	if c.Op == specs.OpEqualTo {
		c = specs.LinuxSeccompArg{Op: specs.OpMaskedEqual, Value: ^uint64(0), ValueTwo: c.Value}
	}
	if c.Op == specs.OpMaskedEqual {
		return append(code{
			loadHigh,
			bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: high(c.Value)},
			bpf.JumpIf{Cond: bpf.JumpEqual, Val: high(c.ValueTwo), SkipFalse: 3 + past},
			loadLow,
			bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: uint32(c.Value)},
			bpf.JumpIf{Cond: bpf.JumpEqual, Val: uint32(c.ValueTwo), SkipFalse: past},
		}, body...), nil
	}
	tests, ok := orderings[c.Op]
	if !ok {
		return nil, fmt.Errorf("there is no operator %q", c.Op)
	}
	return append(code{
		loadHigh,
		bpf.JumpIf{Cond: tests[0], Val: high(c.Value), SkipTrue: 3},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: high(c.Value), SkipFalse: 2 + past},
		loadLow,
		bpf.JumpIf{Cond: tests[1], Val: uint32(c.Value), SkipFalse: past},
	}, body...), nil
}

func high(value uint64) uint32 { return uint32(value >> 32) }
