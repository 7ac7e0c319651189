// Package unwind walks the stack of another process's thread by the call frame
// information in its ELF files, which optimized and stripped programs have too, and names
// the frames that it finds. It only reads: stopping the thread is for the caller.
package unwind

import (
	"github.com/go-delve/delve/pkg/dwarf/frame"
)

// maxDepth ends the walk of a stack that is in a runaway recursion, or leads in a circle.
const maxDepth = 1024

// A Site is where one frame is in its code. It is the same for all processes that run
// that code, wherever they have loaded it.
type Site struct {
	// Image is nil for code that comes from no file.
	Image *Image
	// Address is as the Image was linked. For a caller it lies within the call.
	Address uint64
	// Signal marks the frame that the kernel has put between a handler and what it interrupted.
	Signal bool
}

// Registers are those of a thread's that are known.
type Registers struct {
	pc     uint64
	values [32]uint64
	known  uint32
}

// All returns the registers of a thread that has stopped, given in DWARF's order.
func All(pc uint64, general []uint64) Registers {
	r := Registers{pc: pc}
	for number, value := range general {
		r.set(uint64(number), value, true)
	}
	return r
}

// Some returns the two registers that /proc shows of a thread that sleeps. They are
// enough for most optimized code.
func Some(pc, sp uint64) Registers {
	r := Registers{pc: pc}
	r.set(stackPointer, sp, true)
	return r
}

func (r *Registers) get(number uint64) (value uint64, known bool) {
	if number == instructionPointer {
		return r.pc, true
	} else if r.known>>number&1 == 0 {
		return 0, false
	}
	return r.values[number], true
}

func (r *Registers) set(number, value uint64, known bool) {
	if number >= uint64(len(r.values)) { // No frame is found by a vector register.
		return
	}
	r.values[number] = value
	r.known &^= 1 << number
	if known {
		r.known |= 1 << number
	}
}

// A walk is the unwinding of one thread. It stands at one frame, and has its registers.
type walk struct {
	Registers
	memory memory
	// interrupted says that pc is the next instruction to run, and not a return address.
	interrupted bool
}

// Walk returns a thread's frames, the innermost first, and whether the last is the outermost.
func (p *Process) Walk(r Registers) (sites []Site, whole bool) {
	w := walk{Registers: r, memory: memory{pid: p.pid}, interrupted: true}
	for len(sites) < maxDepth {
		pc := w.pc
		if !w.interrupted {
			pc-- // A call may be its function's last instruction.
		}
		site, isCode := p.siteOf(pc)
		if !isCode {
			return sites, false
		}
		rules := site.Image.rulesAt(site.Address)
		var moved bool
		switch {
		case rules != nil && rules.signal:
			site.Signal = true
			moved = w.follow(rules.FrameContext)
		case w.leaveSignalFrame():
			site.Signal = true
			moved = true
		case rules != nil && w.outermost(rules.FrameContext):
			return append(sites, site), true
		case rules != nil:
			w.findFramePointer(p, rules, pc-site.Address+rules.function)
			moved = w.follow(rules.FrameContext)
		default:
			moved = w.followFramePointer()
		}
		sites = append(sites, site)
		if !moved || w.pc == 0 {
			return sites, moved
		}
		w.interrupted = site.Signal
	}
	return sites, false
}

// outermost reports whether the rules say that there is no caller. The reader gives the
// same rule for a link register that has been restored, which no frame that is in a
// call can have.
func (w *walk) outermost(rules *frame.FrameContext) bool {
	rule, given := rules.Regs[rules.RetAddrReg]
	inRegister := w.interrupted && rules.RetAddrReg != instructionPointer
	return given && rule.Rule == frame.RuleUndefined && !inRegister
}

// follow moves to the caller, and reports whether all that this takes was known.
func (w *walk) follow(rules *frame.FrameContext) bool {
	cfa, known := w.get(rules.CFA.Reg)
	cfa += uint64(rules.CFA.Offset)
	if rules.CFA.Rule == frame.RuleExpression {
		cfa, known = w.evaluate(rules.CFA.Expression)
	}
	if !known {
		return false
	}
	caller := w.Registers
	caller.set(stackPointer, cfa, true)
	for number, rule := range rules.Regs {
		if rule.Rule != frame.RuleUndefined && rule.Rule != frame.RuleSameVal {
			value, known := w.saved(rule, cfa)
			caller.set(number, value, known)
		}
	}
	caller.pc = caller.values[rules.RetAddrReg] & addressMask
	sp, _ := w.get(stackPointer)
	stuck := caller.pc == w.pc && cfa == sp
	w.Registers = caller
	return caller.known>>rules.RetAddrReg&1 == 1 && !stuck
}

// largestFrame is how far findFramePointer looks.
const largestFrame = 1 << 20

// findFramePointer works that out if the rules need it and it is not known, as for a thread
// that sleeps. The frame ends with a return address, which follows a call of this very
// function. It is not found if that was called through a pointer.
func (w *walk) findFramePointer(p *Process, rules *rules, function uint64) {
	if _, known := w.get(framePointer); known || rules.CFA.Rule != frame.RuleCFA || rules.CFA.Reg != framePointer {
		return
	}
	sp, _ := w.get(stackPointer)
	for slot := sp; slot < sp+largestFrame; slot += 8 {
		back, readable := w.memory.word(slot)
		if !readable {
			return
		}
		if p.mappingOf(back) != nil && w.memory.calledBefore(back) == function {
			w.set(framePointer, slot+8-uint64(rules.CFA.Offset), true)
			return
		}
	}
}

// saved returns the value that a register had in the caller.
func (w *walk) saved(rule frame.DWRule, cfa uint64) (value uint64, known bool) {
	switch rule.Rule {
	case frame.RuleOffset:
		return w.memory.word(cfa + uint64(rule.Offset))
	case frame.RuleValOffset:
		return cfa + uint64(rule.Offset), true
	case frame.RuleRegister:
		return w.get(rule.Reg)
	case frame.RuleValExpression:
		return w.evaluate(rule.Expression, cfa)
	case frame.RuleExpression:
		if address, known := w.evaluate(rule.Expression, cfa); known {
			return w.memory.word(address)
		}
	}
	return 0, false
}

// followFramePointer is for code without rules, such as what is compiled at run time.
// Both architectures keep the caller's frame pointer and the return address side by side.
func (w *walk) followFramePointer() bool {
	record, known := w.get(framePointer)
	sp, _ := w.get(stackPointer)
	if !known || record < sp {
		return false
	}
	next, _ := w.memory.word(record) // If it cannot be read, the next step fails.
	pc, _ := w.memory.word(record + 8)
	w.Registers = Some(pc&addressMask, record+16)
	w.set(framePointer, next, true)
	return pc != 0
}
