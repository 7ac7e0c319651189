package unwind

// Registers, by their numbers in DWARF.
const (
	framePointer       = 29
	stackPointer       = 31
	instructionPointer = 32
)

// addressMask takes the code of pointer authentication off a return address.
const addressMask = 1<<48 - 1

// leaveSignalFrame moves to what a signal interrupted, if this is the frame to which its
// handler returns. The kernel gives no rules for that, so it is known by its code.
func (w *walk) leaveSignalFrame() bool {
	const (
		sigreturn = 0xd4000001_d2801168 // mov x8, #139; svc #0
		// The registers follow a siginfo, the start of a ucontext, and a fault's address.
		registersOffset = 128 + 176 + 8
	)
	sp, known := w.get(stackPointer)
	if code, _ := w.memory.word(w.pc); !known || code != sigreturn {
		return false
	}
	for number := range uint64(instructionPointer) {
		value, known := w.memory.word(sp + registersOffset + 8*number)
		w.set(number, value, known)
	}
	w.pc, known = w.memory.word(sp + registersOffset + 8*instructionPointer)
	return known
}

// calledBefore knows of no call, since a return address here does not mark its frame's end.
func (*memory) calledBefore(uint64) uint64 { return 0 }
