package unwind

// Registers, by their numbers in DWARF.
const (
	framePointer       = 6
	stackPointer       = 7
	instructionPointer = 16
)

// addressMask leaves a return address as it is.
const addressMask = 1<<64 - 1

// leaveSignalFrame has nothing to do, since the C library describes these frames.
func (*walk) leaveSignalFrame() bool { return false }
