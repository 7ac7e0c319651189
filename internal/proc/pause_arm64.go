package proc

func (r *machineRegisters) numbered() Registers {
	return Registers{PC: r.Pc, General: append(r.Regs[:], r.Sp)}
}

// hideInterruption can do nothing here: a system call that has failed with EINTR has
// overwritten its first argument, which a tracer cannot get back.
func (Thread) hideInterruption() {}
