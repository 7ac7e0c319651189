package pack

import (
	"errors"
	"fmt"
)

// Limits on what a Reader accepts, beyond the length of its message.
const (
	maxDepth = 16      // values within values
	maxItems = 1 << 22 // items of one list
)

var errShort = errors.New("the message ends too soon")

// Reader takes a message apart. The first error sticks, and every later read
// returns a zero value, so that a caller reads all its fields and then checks
// Err once. Byte slices that it returns are part of the message.
type Reader struct {
	// BareNullArrays says that an array without a type has no length either.
	BareNullArrays bool

	buf []byte
	err error
}

// NewReader reads from b.
func NewReader(b []byte) *Reader { return &Reader{buf: b} }

// Err returns the first error.
func (r *Reader) Err() error { return r.err }

// More reports whether anything is left to read.
func (r *Reader) More() bool { return len(r.buf) > 0 }

// Rest returns what is left to read, without consuming it.
func (r *Reader) Rest() []byte { return r.buf }

// Fail ends the reading with an error, unless there has been one.
func (r *Reader) Fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.buf = nil
}

func (r *Reader) take(n uint64) []byte {
	if n > uint64(len(r.buf)) {
		r.Fail(errShort)
		return nil
	}
	b := r.buf[:n:n]
	r.buf = r.buf[n:]
	return b
}

// One opens a field of one item.
func (r *Reader) One() *Reader {
	r.field(1)
	return r
}

func (r *Reader) field(want uint64) {
	if n := r.Int(); uint64(n) != want {
		r.Fail(fmt.Errorf("a field has %d items, not %d", n, want))
	}
}

// Byte reads an item of any of the one-byte types.
func (r *Reader) Byte() byte {
	if b := r.take(1); b != nil {
		return b[0]
	}
	return 0
}

// Uint reads an unsigned integer.
func (r *Reader) Uint() uint64 {
	var n uint64
	for shift := 0; shift < 56; shift += 7 {
		b := r.Byte()
		n |= uint64(b&0x7f) << shift
		if b < 0x80 {
			return n
		}
	}
	return n | uint64(r.Byte())<<56
}

// Int reads a signed integer.
func (r *Reader) Int() int64 {
	n := r.Uint()
	return int64(n>>1) ^ -int64(n&1)
}

// Text reads a string. A null string reads as "".
func (r *Reader) Text() string {
	b := r.take(uint64(r.Int()))
	if len(b) == 0 {
		return ""
	}
	return string(b[:len(b)-1])
}

// Blob reads a byte object.
func (r *Reader) Blob() []byte { return r.take(r.Uint()) }

// Proc reads a process name.
func (r *Reader) Proc() Proc { return Proc{r.Text(), uint32(r.Uint())} }

// Value reads a value with its type.
func (r *Reader) Value() Value {
	t := r.typeCode()
	start := r.buf
	r.skip(t, 0)
	if r.err != nil {
		return Value{}
	}
	n := len(start) - len(r.buf)
	return Value{t, start[:n:n]}
}

// Info reads an info.
func (r *Reader) Info() Info {
	key := r.Text()
	flags := r.Uint()
	return Info{Key: key, Required: flags&flagRequired != 0, Qualifier: flags&flagQualifier != 0, Value: r.Value()}
}

// App reads one program of a spawn request.
func (r *Reader) App() App {
	return App{
		Command: r.Text(),
		Argv:    items(r, uint64(r.Int()), (*Reader).Text),
		Env:     items(r, uint64(r.Int()), (*Reader).Text),
		Dir:     r.Text(),
		Procs:   int(r.Int()),
		Infos:   items(r, r.Uint(), (*Reader).Info),
	}
}

// Query reads a query.
func (r *Reader) Query() Query {
	return Query{
		Keys:       items(r, uint64(r.Int()), (*Reader).Text),
		Qualifiers: items(r, r.Uint(), (*Reader).Info),
	}
}

// Infos reads a list of infos.
func (r *Reader) Infos() Infos { return List(r, (*Reader).Info) }

// Procs reads a list of process names.
func (r *Reader) Procs() []Proc { return List(r, (*Reader).Proc) }

// Keys reads a count and then that many strings, each a field of its own.
func (r *Reader) Keys() []string {
	return items(r, r.One().Uint(), func(r *Reader) string { return r.One().Text() })
}

// List reads a field with a length and, unless that is zero, a field of that many items.
func List[T any](r *Reader, item func(*Reader) T) []T {
	n := r.One().Uint()
	if n > 0 {
		r.field(n)
	}
	return items(r, n, item)
}

// items grows its result as it reads, so a false count costs no memory.
func items[T any](r *Reader, n uint64, item func(*Reader) T) []T {
	if n > maxItems {
		r.Fail(fmt.Errorf("a list has %d items; the limit is %d", n, maxItems))
	}
	var list []T
	for ; n > 0 && r.err == nil; n-- {
		list = append(list, item(r))
	}
	if r.err != nil {
		return nil
	}
	return list
}

func (r *Reader) typeCode() Type {
	n := r.Uint()
	if n > 0xffff {
		r.Fail(fmt.Errorf("unknown data type %d", n))
	}
	return Type(n)
}

// skip steps over one item of type t.
func (r *Reader) skip(t Type, depth int) {
	if depth > maxDepth {
		r.Fail(fmt.Errorf("values are nested more than %d deep", maxDepth))
	}
	for _, part := range layout(t) {
		if r.err != nil {
			return
		}
		switch part {
		case 'b':
			r.Byte()
		case 'u', 'i':
			r.Uint()
		case 's':
			r.take(uint64(r.Int()))
		case 'o':
			r.Blob()
		case 'v':
			r.skip(r.typeCode(), depth+1)
		case 'a':
			if element := r.typeCode(); element != TypeUndefined || !r.BareNullArrays {
				r.skipMany(element, r.Uint(), depth)
			}
		case 'U':
			r.skipMany(TypeUint32, r.Uint(), depth)
		case 'S':
			r.skipMany(TypeString, uint64(r.Int()), depth)
		case 'I':
			r.skipMany(TypeInfo, r.Uint(), depth)
		default:
			r.Fail(fmt.Errorf("unknown data type %d", t))
		}
	}
}

func (r *Reader) skipMany(t Type, n uint64, depth int) {
	for ; n > 0 && r.err == nil && t != TypeUndefined; n-- {
		r.skip(t, depth+1)
	}
}

// layout spells out a type's encoding, a letter for each part: b a byte, u and
// i an unsigned and a signed integer, s a string, o a byte object, v a value,
// a an array, and U, S and I a count and as many integers, strings or infos.
func layout(t Type) string {
	switch t {
	case TypeUndefined:
		return ""
	case TypeBool, TypeByte, TypeInt8, TypeUint8, TypePointer,
		TypePersist, TypeScope, TypeDataRange, TypeCommand, TypeProcState, TypeAllocDirective,
		TypeJobState, TypeLinkState, TypeResblockDirective, TypeAllocInherit:
		return "b"
	case TypeSize, TypeUint, TypeUint16, TypeUint32, TypeUint64, TypeTime, TypeDataType, TypeRank,
		TypeInfoDirectives, TypeIOFChannel, TypeDevType, TypeLocType,
		TypeStorMedium, TypeStorAccess, TypeStorPersist, TypeStorAccessType:
		return "u"
	case TypeInt, TypeInt16, TypeInt32, TypeInt64, TypeStatus:
		return "i"
	case TypeString, TypeNamespace, TypeFloat, TypeDouble, TypeProcCPUSet: // all travel as text
		return "s"
	case TypeBytes, TypeCompressedString, TypeCompressedBytes, TypeDataBuffer:
		return "o"
	case TypePid, TypeResourceUnit:
		return "uu"
	case TypeTimeval:
		return "ii"
	case TypeValue:
		return "v"
	case TypeProc:
		return "su"
	case TypeApp:
		return "sSSsiI"
	case TypeInfo:
		return "suv"
	case TypePdata:
		return "susv"
	case TypeBuffer:
		return "bo"
	case TypeKval:
		return "sv"
	case TypeProcInfo:
		return "sussuub"
	case TypeArray:
		return "a"
	case TypeQuery:
		return "SI"
	case TypeEnvar:
		return "ssb"
	case TypeCoord:
		return "bU"
	case TypeDistance:
		return "ssuuu"
	case TypeEndpoint:
		return "sso"
	case TypeDevice:
		return "ssu"
	case TypeNodePid:
		return "suuu"
	}
	return "?"
}
