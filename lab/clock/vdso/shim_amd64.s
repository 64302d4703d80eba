#include "go_asm.h"
#include "textflag.h"

// int shim(clockid_t id, struct timespec *now)
//
// It runs as a copy, in another program. So it refers to nothing but its own address.
TEXT ·shim(SB), NOSPLIT|NOFRAME, $0
	PUSHQ BX
	PUSHQ DI
	PUSHQ SI
	LEAQ  ·shim(SB), BX // relative to the instruction pointer, so this is the copy
	SUBQ  $data__size, BX
	MOVQ  data_Real(BX), AX
	CALL  AX
	POPQ  SI
	POPQ  DI
	TESTL AX, AX
	JNZ   done
	CMPL  DI, $1 // CLOCK_REALTIME is 0, and CLOCK_MONOTONIC 1. The others stay real.
	JHI   done
	MOVQ  data_Skip(BX), DX

skip:
	MOVQ  0(DX), AX
	CMPQ  AX, 8(DX)
	JNE   skip
	TESTL DI, DI
	JNZ   add

step:
	MOVQ data_Step(BX), CX
	CMPQ CX, (data_Step+8)(BX)
	JNE  step
	ADDQ CX, AX

add:
	IMUL3Q $1000000000, 0(SI), CX
	ADDQ   8(SI), CX
	ADDQ   CX, AX // the time in nanoseconds
	XORL   DX, DX
	MOVL   $1000000000, CX
	DIVQ   CX
	MOVQ   AX, 0(SI)
	MOVQ   DX, 8(SI)
	XORL   AX, AX

done:
	POPQ BX
	RET

TEXT ·shimStart(SB), NOSPLIT, $0-8
	LEAQ ·shim(SB), AX
	MOVQ AX, ret+0(FP)
	RET
