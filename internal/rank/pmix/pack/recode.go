package pack

import (
	"fmt"
)

// A Form says what fields a message has, since the message itself does not. A message
// may end before any of them.
type Form []Field

// A Field is a part of a Form.
type Field func(*recoder)

// Recode returns a message of this form in another encoding. What follows the form's
// last field is dropped, and so are values of a type that the other encoding lacks.
func (f Form) Recode(message []byte, from, to Encoding) ([]byte, error) {
	c := recoder{from: from, to: to, in: NewReader(message), out: Writer{make([]byte, 0, len(message))}}
	c.fields(f)
	return c.out.Bytes(), c.in.Err()
}

// Single is a field of one item.
func Single(t Type) Field {
	return func(c *recoder) {
		c.open(1)
		c.item(t)
	}
}

// ListOf is what List reads.
func ListOf(t Type) Field {
	return func(c *recoder) {
		c.open(1)
		if n := c.integer(TypeSize); n > 0 {
			c.open(n)
			c.items(t, n)
		}
	}
}

// KeyList is what Reader.Keys reads.
func KeyList() Field {
	return func(c *recoder) {
		c.open(1)
		for n := c.integer(TypeSize); n > 0 && c.in.err == nil; n-- {
			c.open(1)
			c.text()
		}
	}
}

// Repeated is some fields, over and over to the end of the message.
func Repeated(fields ...Field) Field {
	return func(c *recoder) {
		for c.in.More() {
			c.fields(fields)
		}
	}
}

// Nested is a field of one byte object or buffer, which holds a message of its own.
func Nested(t Type, fields ...Field) Field {
	return func(c *recoder) {
		c.open(1)
		if t == TypeBuffer {
			c.item(TypeByte)
		}
		c.nested(fields)
	}
}

// RankBlob is the key of the one pair whose value holds a message: a rank, and its pairs.
const RankBlob = "pmix.pblob"

// PairRun is what Writer.Pairs writes, to the end of the message.
func PairRun() Field {
	return func(c *recoder) {
		for c.in.More() {
			c.pair()
		}
	}
}

// A recoder copies items from one encoding to another.
type recoder struct {
	from, to Encoding
	in       *Reader
	out      Writer
	depth    int
	// foreign says that the value in hand has a type that c.to lacks.
	foreign bool
}

func (c *recoder) fields(form Form) {
	for _, field := range form {
		if c.in.More() {
			field(c)
		}
	}
}

func (c *recoder) open(want uint64) {
	if n := c.integer(TypeInt32); n != want {
		c.in.Fail(fmt.Errorf("a field has %d items, not %d", n, want))
	}
}

func (c *recoder) integer(t Type) uint64 {
	n := c.from.readInteger(c.in, t)
	c.to.writeInteger(&c.out, t, n)
	return n
}

// text returns the string with its terminator.
func (c *recoder) text() []byte {
	b := c.in.take(c.integer(TypeInt32))
	c.out.Raw(b)
	return b
}

func (c *recoder) nested(form Form) {
	inner := recoder{from: c.from, to: c.to, depth: c.depth + 1}
	inner.in = NewReader(c.in.take(c.from.readInteger(c.in, TypeSize)))
	inner.fields(form)
	if err := inner.in.Err(); err != nil {
		c.in.Fail(err)
	}
	c.to.writeInteger(&c.out, TypeSize, uint64(inner.out.Len()))
	c.out.Raw(inner.out.Bytes())
}

func (c *recoder) pair() {
	start := c.out.Len()
	c.open(1)
	key := c.text()
	if string(key) == RankBlob+"\x00" && c.depth < maxDepth {
		if t := Type(c.integer(TypeDataType)); t != TypeBytes {
			c.in.Fail(fmt.Errorf("%s has data type %d", RankBlob, t))
		}
		c.nested(Form{Single(TypeRank), PairRun()})
	} else if !c.value() {
		c.out.buf = c.out.buf[:start]
	}
}

// value reports whether it could copy the value. If not, it writes one of no type.
func (c *recoder) value() bool {
	start := c.out.Len()
	c.item(Type(c.integer(TypeDataType)))
	if !c.foreign {
		return true
	}
	c.foreign = false
	c.out.buf = c.out.buf[:start]
	c.to.writeInteger(&c.out, TypeDataType, uint64(TypeUndefined))
	return false
}

func (c *recoder) items(t Type, n uint64) {
	c.foreign = c.foreign || !c.to.knows(t)
	for ; n > 0 && c.in.err == nil && t != TypeUndefined; n-- {
		c.item(t)
	}
}

func (c *recoder) item(t Type) {
	c.depth++
	defer func() { c.depth-- }()
	switch {
	case c.depth > 2*maxDepth: // a value within a value is two items deeper
		c.in.Fail(fmt.Errorf("values are nested more than %d deep", maxDepth))
	case !c.from.knows(t):
		c.in.Fail(fmt.Errorf("unknown data type %d", t))
	case !c.to.knows(t):
		c.in.skip(t, 0)
		c.foreign = true
	case fixedWidth(t) > 0, machineInteger(t) != TypeUndefined:
		c.integer(t)
	case layout(t) == "b":
		c.out.Byte(c.in.Byte())
	case layout(t) == "s":
		c.text()
	case layout(t) == "o":
		c.out.Raw(c.in.take(c.integer(TypeSize)))
	case t != TypeUndefined:
		c.compound(t)
	}
}

func (c *recoder) compound(t Type) {
	switch t {
	case TypeValue:
		c.value()
	case TypeArray:
		element := Type(c.integer(TypeDataType))
		c.items(element, c.integer(TypeSize))
	case TypeApp:
		c.text()
		c.items(TypeString, c.integer(TypeInt))
		c.items(TypeString, c.integer(TypeInt32))
		c.text()
		c.integer(TypeInt)
		c.items(TypeInfo, c.integer(TypeSize))
	case TypeQuery:
		c.items(TypeString, c.integer(TypeInt32))
		c.items(TypeInfo, c.integer(TypeSize))
	default:
		members := membersOf(t)
		if members == nil {
			c.in.Fail(fmt.Errorf("unknown data type %d", t))
		}
		for _, member := range members {
			c.item(member)
		}
	}
}

// membersOf returns the parts of a type that has always the same ones.
func membersOf(t Type) []Type {
	switch t {
	case TypeTimeval:
		return []Type{TypeInt64, TypeInt64}
	case TypeProc:
		return []Type{TypeString, TypeRank}
	case TypeInfo:
		return []Type{TypeString, TypeInfoDirectives, TypeValue}
	case TypePdata:
		return []Type{TypeProc, TypeString, TypeValue}
	case TypeBuffer:
		return []Type{TypeByte, TypeBytes}
	case TypeKval:
		return []Type{TypeString, TypeValue}
	case TypeProcInfo:
		return []Type{TypeProc, TypeString, TypeString, TypePid, TypeProcState}
	case TypeEnvar:
		return []Type{TypeString, TypeString, TypeByte}
	}
	return nil
}
