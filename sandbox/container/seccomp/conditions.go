package seccomp

import (
	"fmt"
	"slices"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/net/bpf"
)

// alternatives splits a rule's conditions into sets, of which one must hold in full. As in runc,
// they are all one set, unless two are about the same argument: then each is a set of its own.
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

// comparisons has two tests for each operator. If the first holds for the high 32 bits, so does the condition.
// If the high bits are equal, the second decides by the low 32 bits.
var comparisons = map[specs.LinuxSeccompOperator][2]bpf.JumpTest{
	specs.OpNotEqual:     {bpf.JumpNotEqual, bpf.JumpNotEqual},
	specs.OpLessThan:     {bpf.JumpLessThan, bpf.JumpLessThan},
	specs.OpLessEqual:    {bpf.JumpLessThan, bpf.JumpLessOrEqual},
	specs.OpGreaterThan:  {bpf.JumpGreaterThan, bpf.JumpGreaterThan},
	specs.OpGreaterEqual: {bpf.JumpGreaterThan, bpf.JumpGreaterOrEqual},
}

// ifArgument returns code that runs body if the condition holds, and else skips it.
// An argument has 64 bits and classic BPF has 32, so it compares the two halves in turn.
func ifArgument(c specs.LinuxSeccompArg, body code) (code, error) {
	if c.Index > 5 {
		return nil, fmt.Errorf("a system call has no argument %d", c.Index)
	}
	loadLow := bpf.LoadAbsolute{Off: argsOffset + 8*uint32(c.Index), Size: 4}
	loadHigh := bpf.LoadAbsolute{Off: loadLow.Off + 4, Size: 4}
	bodyLength := uint8(len(body))

	if c.Op == specs.OpEqualTo {
		c = specs.LinuxSeccompArg{Op: specs.OpMaskedEqual, Value: ^uint64(0), ValueTwo: c.Value}
	}
	if c.Op == specs.OpMaskedEqual {
		return append(code{
			loadHigh,
			bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: high(c.Value)},
			bpf.JumpIf{Cond: bpf.JumpEqual, Val: high(c.ValueTwo), SkipFalse: 3 + bodyLength},
			loadLow,
			bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: uint32(c.Value)},
			bpf.JumpIf{Cond: bpf.JumpEqual, Val: uint32(c.ValueTwo), SkipFalse: bodyLength},
		}, body...), nil
	}
	tests, ok := comparisons[c.Op]
	if !ok {
		return nil, fmt.Errorf("there is no operator %q", c.Op)
	}
	return append(code{
		loadHigh,
		bpf.JumpIf{Cond: tests[0], Val: high(c.Value), SkipTrue: 3},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: high(c.Value), SkipFalse: 2 + bodyLength},
		loadLow,
		bpf.JumpIf{Cond: tests[1], Val: uint32(c.Value), SkipFalse: bodyLength},
	}, body...), nil
}

func high(value uint64) uint32 { return uint32(value >> 32) }
