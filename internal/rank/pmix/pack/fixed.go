package pack

import (
	"encoding/binary"
	"fmt"
)

// An Encoding is a way to write integers. All else is the same in both.
type Encoding uint8

const (
	// Compact is bfrops "v41", which Reader and Writer speak.
	Compact Encoding = iota
	// Fixed is bfrops "v3" and "v21". Integers are big-endian and as wide as their
	// type. Those whose width depends on the machine follow the code of one that does not.
	Fixed
)

// knows reports whether peers that speak e have a type.
func (e Encoding) knows(t Type) bool { return e == Compact || t <= TypeEnvar }

// machineInteger returns the type that Fixed writes in place of one whose width depends
// on the machine, and TypeUndefined for any other.
func machineInteger(t Type) Type {
	switch t {
	case TypeSize:
		return TypeUint64
	case TypeInt, TypeUint:
		return TypeInt32
	case TypePid:
		return TypeUint32
	}
	return TypeUndefined
}

// fixedWidth returns the bytes in an integer type, and 0 for any other.
func fixedWidth(t Type) int {
	switch t {
	case TypeInt16, TypeUint16, TypeDataType, TypeIOFChannel:
		return 2
	case TypeInt32, TypeUint32, TypeStatus, TypeRank, TypeInfoDirectives:
		return 4
	case TypeInt64, TypeUint64, TypeTime:
		return 8
	}
	return 0
}

// readInteger returns an integer of type t, in two's complement if it is signed.
func (e Encoding) readInteger(r *Reader, t Type) uint64 {
	signed := layout(t) == "i"
	if e == Compact {
		if t == TypePid {
			r.typeCode()
		}
		if signed {
			return uint64(r.Int())
		}
		return r.Uint()
	}
	if machineInteger(t) != TypeUndefined {
		t = Type(e.readInteger(r, TypeDataType))
	}
	width := fixedWidth(t)
	if width == 0 {
		r.Fail(fmt.Errorf("data type %d stands where an integer should", t))
	}
	var padded [8]byte
	copy(padded[:], r.take(uint64(width)))
	n := binary.BigEndian.Uint64(padded[:])
	if signed {
		return uint64(int64(n) >> (64 - 8*width))
	}
	return n >> (64 - 8*width)
}

func (e Encoding) writeInteger(w *Writer, t Type, n uint64) {
	switch {
	case e == Fixed:
		if actual := machineInteger(t); actual != TypeUndefined {
			e.writeInteger(w, TypeDataType, uint64(actual))
			t = actual
		}
		var padded [8]byte
		binary.BigEndian.PutUint64(padded[:], n)
		w.Raw(padded[8-fixedWidth(t):])
	case t == TypePid:
		w.Uint(uint64(TypeUint32)).Uint(n)
	case layout(t) == "i":
		w.Int(int64(n))
	default:
		w.Uint(n)
	}
}
