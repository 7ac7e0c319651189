#include "go_asm.h"
#include "textflag.h"

#define SYS_exit_group     94
#define SYS_rt_sigprocmask 135
#define SYS_getrlimit      163
#define SIG_SETMASK        2
#define RLIMIT_NOFILE      7

DATA every<>(SB)/8, $-1
GLOBL every<>(SB), RODATA, $8

// PERFORM makes the Call at R20.
#define PERFORM \
	MOVD Call_Number(R20), R8;    \
	MOVD (Call_Args+0)(R20), R0;  \
	MOVD (Call_Args+8)(R20), R1;  \
	MOVD (Call_Args+16)(R20), R2; \
	MOVD (Call_Args+24)(R20), R3; \
	SVC

// SETMASK blocks the signals at R1, and saves those that were at R2.
#define SETMASK \
	MOVD $SYS_rt_sigprocmask, R8; \
	MOVD $SIG_SETMASK, R0;        \
	MOVD $8, R3;                  \
	SVC

// func Run(s *Script) int
TEXT ·Run(SB), NOSPLIT, $0-16
	BL   runtime·entersyscall(SB)
	MOVD s+0(FP), R19
	MOVD $every<>(SB), R1
	ADD  $Script_Mask, R19, R2
	SETMASK
	ADD  $Script_Clone, R19, R20
	PERFORM
	CBZ  R0, child
	MOVD R0, ret+8(FP)
	ADD  $Script_Mask, R19, R1
	MOVD ZR, R2
	SETMASK
	BL   runtime·exitsyscall(SB)
	RET

child:
	MOVD Script_Calls(R19), R20
next:
	PERFORM
	MOVD Call_Least(R20), R1
	CMP  R1, R0
	BLT  failed
	MOVD Call_Most(R20), R1
	CMP  R1, R0
	BGT  failed
	ADD  $Call__size, R20
	B    next
failed:
	MOVD R20, Script_Failed(R19)
	MOVD R0, Script_Result(R19)
	MOVD $SYS_exit_group, R8
	MOVD $127, R0
	SVC
	UNDEF

// func openFiles(limit *[2]uint64)
TEXT ·openFiles(SB), NOSPLIT, $0-8
	MOVD $SYS_getrlimit, R8
	MOVD $RLIMIT_NOFILE, R0
	MOVD limit+0(FP), R1
	SVC
	RET
