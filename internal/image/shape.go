// Package image writes down a value with all that it points to, and reads it back in
// another process of the same build. Whatever was shared is shared again, be it a cycle,
// a map, or a pointer into the middle of a struct. That is what lets a controller be
// saved whole, with no second description of its state to keep true.
//
// An image is no format for keeping: any change to a type makes it unreadable.
//
// Times lose their zones and monotonic readings, slices their spare capacity, and errors
// of unlisted types all but their text. Functions and channels must be nil.
package image

import (
	"fmt"
	"hash"
	"hash/fnv"
	"reflect"
	"runtime"
	"time"
	"unsafe"
)

// A Codec makes and reads images of a T. It may be used from several goroutines.
type Codec[T any] struct{ *table }

// For returns the Codec of T. variants has a value of each type that its interfaces hold.
func For[T any](variants ...any) Codec[T] {
	t := &table{byType: map[reflect.Type]*shape{}}
	sum := fnv.New64a()
	fmt.Fprint(sum, runtime.GOARCH)
	t.shapeOf(reflect.TypeFor[T](), sum)
	for _, v := range variants {
		t.shapeOf(reflect.TypeOf(v), sum)
	}
	t.fingerprint = sum.Sum64()
	return Codec[T]{t}
}

// A table numbers the types that an image may hold. The root's comes first.
type table struct {
	shapes      []*shape
	byType      map[reflect.Type]*shape
	fingerprint uint64
}

// A shape is a type, flattened into its parts.
type shape struct {
	number int
	typ    reflect.Type
	size   uintptr
	parts  []part
}

// A part is a stretch of a value's memory.
type part struct {
	kind         kind
	offset, size uintptr
	typ          reflect.Type
	// elem is what a pointer, a slice or a map holds, and key a map's key.
	elem, key *shape
}

type kind uint8

const (
	plain kind = iota // bytes without pointers
	text
	instant
	pointer
	slice
	mapping
	dynamic // an interface
	forbidden
)

// A sliceHeader is any slice.
type sliceHeader struct {
	data     unsafe.Pointer
	len, cap int
}

func (s *shape) isPlain() bool { return len(s.parts) == 1 && s.parts[0].kind == plain }

func (t *table) shapeOf(typ reflect.Type, sum hash.Hash) *shape {
	if s := t.byType[typ]; s != nil {
		return s
	}
	s := &shape{number: len(t.shapes), typ: typ, size: typ.Size()}
	t.shapes = append(t.shapes, s)
	t.byType[typ] = s
	t.flatten(s, typ, 0, sum)
	return s
}

func (t *table) flatten(s *shape, typ reflect.Type, offset uintptr, sum hash.Hash) {
	fmt.Fprint(sum, typ, offset)
	p := part{offset: offset, size: typ.Size(), typ: typ}
	switch typ.Kind() {
	case reflect.Struct:
		if typ == reflect.TypeFor[time.Time]() {
			p.kind = instant
			break
		}
		for field := range typ.Fields() {
			fmt.Fprint(sum, field.Name)
			t.flatten(s, field.Type, offset+field.Offset, sum)
		}
		return
	case reflect.Array:
		for i := range uintptr(typ.Len()) {
			t.flatten(s, typ.Elem(), offset+i*typ.Elem().Size(), sum)
		}
		return
	case reflect.String:
		p.kind = text
	case reflect.Pointer:
		p.kind, p.elem = pointer, t.shapeOf(typ.Elem(), sum)
	case reflect.Slice:
		p.kind, p.elem = slice, t.shapeOf(typ.Elem(), sum)
	case reflect.Map:
		p.kind, p.key, p.elem = mapping, t.shapeOf(typ.Key(), sum), t.shapeOf(typ.Elem(), sum)
	case reflect.Interface:
		p.kind = dynamic
	case reflect.Func, reflect.Chan, reflect.UnsafePointer:
		p.kind = forbidden
	}
	if last := len(s.parts) - 1; p.kind == plain && last >= 0 && s.parts[last].kind == plain {
		s.parts[last].size = offset + p.size - s.parts[last].offset
		return
	}
	s.parts = append(s.parts, p)
}

// at returns the part's value in the memory of its shape.
func (p *part) at(base unsafe.Pointer) reflect.Value {
	return reflect.NewAt(p.typ, unsafe.Add(base, p.offset)).Elem()
}

func bytesAt(address unsafe.Pointer, size uintptr) []byte {
	return unsafe.Slice((*byte)(address), size)
}

// How an interface's value begins. A type's number follows on from these.
const (
	tagNil = iota
	tagError
	tagShape
)
