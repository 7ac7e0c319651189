#include "go_asm.h"
#include "textflag.h"

#define SYS_rt_sigprocmask 14
#define SYS_getrlimit      97
#define SYS_exit_group     231
#define SIG_SETMASK        2
#define RLIMIT_NOFILE      7

DATA every<>(SB)/8, $-1
GLOBL every<>(SB), RODATA, $8

// PERFORM makes the Call at BX.
#define PERFORM \
	MOVQ Call_Number(BX), AX;      \
	MOVQ (Call_Args+0)(BX), DI;    \
	MOVQ (Call_Args+8)(BX), SI;    \
	MOVQ (Call_Args+16)(BX), DX;   \
	MOVQ (Call_Args+24)(BX), R10;  \
	SYSCALL

// SETMASK blocks the signals at SI, and saves those that were at DX.
#define SETMASK \
	MOVQ $SYS_rt_sigprocmask, AX; \
	MOVQ $SIG_SETMASK, DI;        \
	MOVQ $8, R10;                 \
	SYSCALL

// func Run(s *Script) int
TEXT ·Run(SB), NOSPLIT, $0-16
	CALL runtime·entersyscall(SB)
	MOVQ s+0(FP), R12
	LEAQ every<>(SB), SI
	LEAQ Script_Mask(R12), DX
	SETMASK
	LEAQ Script_Clone(R12), BX
	PERFORM
	TESTQ AX, AX
	JZ    child
	MOVQ AX, ret+8(FP)
	LEAQ Script_Mask(R12), SI
	XORQ DX, DX
	SETMASK
	CALL runtime·exitsyscall(SB)
	RET

child:
	MOVQ Script_Calls(R12), BX
next:
	PERFORM
	CMPQ AX, Call_Least(BX)
	JLT  failed
	CMPQ AX, Call_Most(BX)
	JGT  failed
	ADDQ $Call__size, BX
	JMP  next
failed:
	MOVQ BX, Script_Failed(R12)
	MOVQ AX, Script_Result(R12)
	MOVQ $SYS_exit_group, AX
	MOVQ $127, DI
	SYSCALL
	INT $3

// func openFiles(limit *[2]uint64)
TEXT ·openFiles(SB), NOSPLIT, $0-8
	MOVQ $SYS_getrlimit, AX
	MOVQ $RLIMIT_NOFILE, DI
	MOVQ limit+0(FP), SI
	SYSCALL
	RET
