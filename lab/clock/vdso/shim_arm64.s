#include "go_asm.h"
#include "textflag.h"

// int shim(clockid_t id, struct timespec *now)
//
// It runs as a copy, in another program. So it refers to nothing but its own address. It must leave R28 alone: for
// a signal outside the vDSO's own code, Go takes the running goroutine from there.
TEXT ·shim(SB), NOSPLIT|NOFRAME, $0
entry:
	HINT  $34 // BTI c: the kernel may guard the vDSO's pages against calls to any other instruction
	STP.W (R29, R30), -48(RSP)
	ADR   entry, R2
	SUB   $data__size, R2
	STP   (R0, R1), 16(RSP)
	MOVD  R2, 32(RSP)
	MOVD  data_Real(R2), R2
	CALL  (R2)
	LDP   16(RSP), (R3, R1)
	MOVD  32(RSP), R2
	LDP.P 48(RSP), (R29, R30)
	CBNZW R0, done
	CMPW  $1, R3 // CLOCK_REALTIME is 0, and CLOCK_MONOTONIC 1. The others stay real.
	BHI   done
	MOVD  data_Skip(R2), R6

skip:
	LDP   (R6), (R4, R5)
	CMP   R4, R5
	BNE   skip
	CBNZW R3, add

step:
	LDP data_Step(R2), (R5, R6)
	CMP R5, R6
	BNE step
	ADD R5, R4

add:
	MOVZ $(1000000000&0xffff), R7
	MOVK $(1000000000&0xffff0000), R7
	LDP  (R1), (R5, R6)
	MADD R7, R6, R5, R5
	ADD  R5, R4 // the time in nanoseconds
	UDIV R7, R4, R5
	MSUB R7, R4, R5, R6
	STP  (R5, R6), (R1)

done:
	RET

TEXT ·shimStart(SB), NOSPLIT, $0-8
	MOVD $·shim(SB), R0
	MOVD R0, ret+0(FP)
	RET
