package unwind

import (
	"bytes"
	"debug/elf"
	"slices"
	"strings"

	"github.com/go-delve/delve/pkg/dwarf/frame"
	"github.com/go-delve/delve/pkg/dwarf/leb128"
)

// rules say how to find the caller's registers from one address.
type rules struct {
	*frame.FrameContext
	// signal marks the code to which a signal's handler returns.
	signal bool
	// function is where the function begins, as it was linked.
	function uint64
}

// readFunctions reads the call frame information. Go, and C that was compiled without
// unwind tables, have theirs only among the debug information.
func readFunctions(file *elf.File) (all frame.FrameDescriptionEntries) {
	for _, name := range []string{".eh_frame", ".debug_frame"} {
		section := file.Section(name)
		if section == nil {
			continue
		}
		data, err := section.Data()
		if err != nil {
			continue
		}
		// The parser tells the two forms apart by whether the section has an address.
		if entries, err := frame.Parse(data, file.ByteOrder, 0, 8, section.Addr); err == nil {
			all = all.Append(entries)
		}
	}
	return all
}

// functionAt returns nil unless the call frame information covers the address.
func (image *Image) functionAt(address uint64) *frame.FrameDescriptionEntry {
	function, _ := image.functions().FDEForPC(address)
	return function
}

// rulesAt returns nil if there are none. image may be nil.
func (image *Image) rulesAt(address uint64) *rules {
	if image == nil {
		return nil
	}
	return remembered(&image.rules, address, func() *rules {
		found := image.functionAt(address)
		if found == nil {
			return nil
		}
		function := *found
		function.Instructions = withoutSigning(function.Instructions)
		context, err := function.EstablishFrame(address)
		if err != nil || context.RetAddrReg >= uint64(len(Registers{}.values)) {
			return nil
		}
		return &rules{context, strings.Contains(function.CIE.Augmentation, "S"), function.Begin()}
	})
}

// negateSigning is DW_CFA_AARCH64_negate_ra_state.
const negateSigning = 0x2d

// withoutSigning blanks the instructions that say whether the return address is signed,
// which the reader does not know. Every return address is masked, so they do not matter.
func withoutSigning(instructions []byte) []byte {
	instructions = slices.Clone(instructions)
	for code := bytes.NewBuffer(instructions); code.Len() > 0; {
		op := code.Next(1)
		if op[0] == negateSigning {
			op[0] = frame.DW_CFA_nop
		}
		skipOperands(op[0], code)
	}
	return instructions
}

func skipOperands(op byte, code *bytes.Buffer) {
	number := func() int {
		n, _ := leb128.DecodeUnsigned(code) // One that is signed has the same length.
		return int(n)
	}
	if op >= frame.DW_CFA_advance_loc { // These hold their first operand.
		op &^= 0x3f
	}
	switch op {
	case frame.DW_CFA_set_loc:
		code.Next(8)
	case frame.DW_CFA_advance_loc1, frame.DW_CFA_advance_loc2, frame.DW_CFA_advance_loc4:
		code.Next(1 << (op - frame.DW_CFA_advance_loc1))
	case frame.DW_CFA_offset, frame.DW_CFA_restore_extended, frame.DW_CFA_undefined, frame.DW_CFA_same_value,
		frame.DW_CFA_def_cfa_register, frame.DW_CFA_def_cfa_offset, frame.DW_CFA_def_cfa_offset_sf,
		frame.DW_CFA_GNU_args_size:
		number()
	case frame.DW_CFA_offset_extended, frame.DW_CFA_register, frame.DW_CFA_def_cfa, frame.DW_CFA_offset_extended_sf,
		frame.DW_CFA_def_cfa_sf, frame.DW_CFA_val_offset, frame.DW_CFA_val_offset_sf:
		number()
		number()
	case frame.DW_CFA_def_cfa_expression:
		code.Next(number())
	case frame.DW_CFA_expression, frame.DW_CFA_val_expression:
		number()
		code.Next(number())
	}
}
