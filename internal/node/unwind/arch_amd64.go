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

// calledBefore returns the function that is called by name just before an address, or 0.
func (m *memory) calledBefore(address uint64) uint64 {
	const (
		call            = 0xe8
		callThroughSlot = 0x15ff
	)
	code, _ := m.word(address - 6) // Zeros are no call.
	target := address + uint64(int32(code>>16))
	switch {
	case uint16(code) == callThroughSlot:
		function, _ := m.word(target)
		return function
	case byte(code>>8) == call:
		return m.pastLinkage(target)
	}
	return 0
}

// pastLinkage returns where an entry of the PLT leads, and any other address as it is.
func (m *memory) pastLinkage(address uint64) uint64 {
	const (
		endbr64         = 0xfa1e0ff3
		bnd             = 0xf2
		jumpThroughSlot = 0x25ff
	)
	at := address
	if code, _ := m.word(at); uint32(code) == endbr64 {
		at += 4
	}
	if code, _ := m.word(at); byte(code) == bnd {
		at++
	}
	if code, _ := m.word(at); uint16(code) == jumpThroughSlot {
		address, _ = m.word(at + 6 + uint64(int32(code>>16)))
	}
	return address
}
