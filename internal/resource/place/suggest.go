package place

// ForTasks returns p with each rank bound to as many CPUs as a resource manager gave
// a task. A manager's tasks lie across packages where they must, and so do these.
// The CPUs are hardware threads, of which a task uses threadsPerCore on each core, or
// all if that is 0.
func (p Policy) ForTasks(cpus, threadsPerCore int) Policy {
	if p.pe > 0 {
		return p
	}
	p.by = bySlot
	p.straddle = true
	p.pe = cpus
	p.hwthreads = yes
	if threadsPerCore > 0 {
		p.pe = (cpus + threadsPerCore - 1) / threadsPerCore
		p.hwthreads = no
	}
	return p
}

// Unbound returns p with no binding, unless it says what a rank's CPUs are.
func (p Policy) Unbound() Policy {
	if p.bindsByDefault() && p.pe == 0 {
		p.bind.to = toNone
	}
	return p
}

// Shapes reports whether p says how ranks are mapped or bound. Leave to oversubscribe,
// a ranking and their like do not.
func (p Policy) Shapes() bool {
	return p.by != byDefault || p.pe > 0 || p.span || p.hwthreads != open || p.bind.to != toDefault
}
