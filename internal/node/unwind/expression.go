package unwind

import (
	"bytes"
	"encoding/binary"

	"github.com/go-delve/delve/pkg/dwarf/leb128"
)

// The operations of DWARF that compilers, linkers and C libraries use in the rules for
// frames: those of signals, of the PLT, and those that realign the stack.
const (
	opDeref      = 0x06
	opConst1u    = 0x08
	opConst1s    = 0x09
	opConstu     = 0x10
	opConsts     = 0x11
	opDrop       = 0x13
	opAnd        = 0x1a
	opMinus      = 0x1c
	opMul        = 0x1e
	opPlus       = 0x22
	opPlusUconst = 0x23
	opShl        = 0x24
	opGe         = 0x2a
	opLit0       = 0x30
	opBreg0      = 0x70
)

// evaluate returns an expression's value, given what is on its stack at first. Delve has
// an evaluator too, whose tables every start of a job would pay for.
func (w *walk) evaluate(expression []byte, stack ...uint64) (value uint64, known bool) {
	code := bytes.NewBuffer(expression)
	for known = true; known && code.Len() > 0; {
		top := len(stack) - 1
		switch op := code.Next(1)[0]; {
		case op >= opBreg0 && op < opBreg0+32:
			offset, _ := leb128.DecodeSigned(code)
			value, known = w.get(uint64(op - opBreg0))
			stack = append(stack, value+uint64(offset))
		case op >= opLit0 && op < opLit0+32:
			stack = append(stack, uint64(op-opLit0))
		case op >= opConst1u && op <= opConsts:
			value, known = constant(op, code)
			stack = append(stack, value)
		case top < 0:
			known = false
		case op == opDeref:
			stack[top], known = w.memory.word(stack[top])
		case op == opPlusUconst:
			value, _ = leb128.DecodeUnsigned(code)
			stack[top] += value
		case op == opDrop:
			stack = stack[:top]
		case top < 1:
			known = false
		default:
			stack[top-1], known = combine(op, stack[top-1], stack[top])
			stack = stack[:top]
		}
	}
	if len(stack) == 0 {
		return 0, false
	}
	return stack[len(stack)-1], known
}

func constant(op byte, code *bytes.Buffer) (value uint64, known bool) {
	switch op {
	case opConstu:
		value, _ = leb128.DecodeUnsigned(code)
		return value, true
	case opConsts:
		signed, _ := leb128.DecodeSigned(code)
		return uint64(signed), true
	}
	// The rest come in pairs, unsigned and signed, of 1, 2, 4 and 8 bytes.
	size := 1 << ((op - opConst1u) / 2)
	var word [8]byte
	known = copy(word[:], code.Next(size)) == size
	value = binary.LittleEndian.Uint64(word[:])
	if op%2 == opConst1s%2 {
		spare := 64 - 8*size
		value = uint64(int64(value<<spare) >> spare)
	}
	return value, known
}

func combine(op byte, a, b uint64) (value uint64, known bool) {
	switch op {
	case opAnd:
		return a & b, true
	case opMinus:
		return a - b, true
	case opMul:
		return a * b, true
	case opPlus:
		return a + b, true
	case opShl:
		return a << b, true
	case opGe:
		if int64(a) >= int64(b) {
			return 1, true
		}
		return 0, true
	}
	return 0, false
}
