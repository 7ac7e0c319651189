package proc

import "golang.org/x/sys/unix"

func (r *machineRegisters) numbered() Registers {
	return Registers{PC: r.Rip, General: []uint64{
		r.Rax, r.Rdx, r.Rcx, r.Rbx, r.Rsi, r.Rdi, r.Rbp, r.Rsp, r.R8, r.R9, r.R10, r.R11, r.R12, r.R13, r.R14, r.R15,
	}}
}

// hideInterruption has the kernel restart a system call that our stop has failed with
// EINTR. It does that by itself for most, but not for epoll_wait, sigtimedwait, or a
// socket with a timeout. If a handler is to run as well, the call still fails.
func (t Thread) hideInterruption() {
	const restartUnlessHandled = 514 // ERESTARTNOHAND
	r, err := t.registers()
	if err != nil || int64(r.Orig_rax) < 0 || int64(r.Rax) != -int64(unix.EINTR) {
		return
	}
	if r.Orig_rax == unix.SYS_CLOSE { // It has done its work all the same.
		return
	}
	r.Rax = 1<<64 - restartUnlessHandled
	_ = t.transfer(unix.PTRACE_SETREGSET, r) // It may just have been killed.
}
