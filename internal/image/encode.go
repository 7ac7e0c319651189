package image

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"
	"time"
	"unsafe"
)

// An image is the fingerprint of its types, the shape and length of each block of memory, the
// blocks' contents, and then those of the maps. A pointer is a block and an offset, so nothing
// nests, however long a chain of pointers is.

// A span is memory that a pointer or a slice refers to.
type span struct {
	address unsafe.Pointer
	shape   *shape
	count   int
}

func (s span) start() uintptr { return uintptr(s.address) }
func (s span) end() uintptr   { return s.start() + uintptr(s.count)*s.shape.size }

// A place is where a span lies in the image.
type place struct{ block, offset uint64 }

type encoder struct {
	*table
	// places has every span. The blocks are those that lie within no other.
	places map[span]place
	spans  []span
	// maps lists every map, and mapNumbers finds them there.
	maps       []foundMap
	mapNumbers map[unsafe.Pointer]uint64
	texts      map[string]uint64

	out []byte
	err error
}

type foundMap struct {
	value reflect.Value
	part  *part
}

// Encode returns the image of root, which nothing may change meanwhile.
func (c Codec[T]) Encode(root *T) ([]byte, error) {
	e := &encoder{
		table: c.table, places: map[span]place{}, mapNumbers: map[unsafe.Pointer]uint64{}, texts: map[string]uint64{},
	}
	first := span{unsafe.Pointer(root), c.shapes[0], 1}
	e.found(first)
	for i := 0; i < len(e.spans); i++ {
		if s := e.spans[i]; !s.shape.isPlain() {
			for n := range uintptr(s.count) {
				e.search(s.shape, unsafe.Add(s.address, n*s.shape.size))
			}
		}
	}
	if e.err != nil {
		return nil, e.err
	}
	blocks := e.layOut(first)
	e.out = binary.BigEndian.AppendUint64(nil, c.fingerprint)
	e.number(uint64(len(blocks)))
	for _, b := range blocks {
		e.number(uint64(b.shape.number))
		e.number(uint64(b.count))
	}
	for _, b := range blocks {
		e.block(b)
	}
	for i := 0; i < len(e.maps); i++ { // A map may hold more.
		e.number(uint64(e.maps[i].value.Len()))
		e.maps[i].each(e.value)
	}
	return e.out, nil
}

func (e *encoder) found(s span) {
	if _, known := e.places[s]; !known && s.address != nil && s.end() > s.start() {
		e.places[s] = place{}
		e.spans = append(e.spans, s)
	}
}

// search finds what one value refers to.
func (e *encoder) search(s *shape, base unsafe.Pointer) {
	for i := range s.parts {
		p := &s.parts[i]
		at := unsafe.Add(base, p.offset)
		switch p.kind {
		case pointer:
			e.found(span{*(*unsafe.Pointer)(at), p.elem, 1})
		case slice:
			e.found(span{(*sliceHeader)(at).data, p.elem, (*sliceHeader)(at).len})
		case mapping:
			if identity := *(*unsafe.Pointer)(at); identity != nil && e.mapNumbers[identity] == 0 {
				m := foundMap{reflect.ValueOf(p.at(base).Interface()), p}
				e.mapNumbers[identity] = 1
				m.each(e.search)
			}
		case dynamic:
			if held, inner := e.unwrap(p.at(base)); held != nil {
				e.search(held, inner)
			}
		case forbidden:
			if *(*unsafe.Pointer)(at) != nil {
				e.err = fmt.Errorf("a %v holds a %v, which cannot be written down", s.typ, p.typ)
			}
		}
	}
}

// each calls f with a copy of each key and then of its value.
func (m foundMap) each(f func(*shape, unsafe.Pointer)) {
	key, value := reflect.New(m.part.key.typ), reflect.New(m.part.elem.typ)
	for entries := m.value.MapRange(); entries.Next(); {
		key.Elem().SetIterKey(entries)
		value.Elem().SetIterValue(entries)
		f(m.part.key, key.UnsafePointer())
		f(m.part.elem, value.UnsafePointer())
	}
}

// unwrap returns a copy of what an interface holds, or nil if that is nothing or a mere error.
func (e *encoder) unwrap(v reflect.Value) (*shape, unsafe.Pointer) {
	if v.IsNil() {
		return nil, nil
	}
	held := e.byType[v.Elem().Type()]
	if held == nil {
		if v.Type() != reflect.TypeFor[error]() {
			e.err = fmt.Errorf("%v is not listed as a variant of %v", v.Elem().Type(), v.Type())
		}
		return nil, nil
	}
	inner := reflect.New(held.typ)
	inner.Elem().Set(v.Elem())
	return held, inner.UnsafePointer()
}

// layOut gives each span its place, and returns the blocks, of which the root is the first.
func (e *encoder) layOut(root span) []span {
	slices.SortStableFunc(e.spans, func(a, b span) int {
		return cmp.Or(cmp.Compare(a.start(), b.start()), cmp.Compare(b.end(), a.end()))
	})
	blocks := []span{root}
	var outer span
	var number uint64
	for i, s := range e.spans {
		switch {
		case s == root:
			outer, number = s, 0
		case i == 0 || s.end() > outer.end():
			outer, number = s, uint64(len(blocks))
			blocks = append(blocks, s)
		}
		e.places[s] = place{number, uint64(s.start() - outer.start())}
	}
	clear(e.mapNumbers)
	return blocks
}

func (e *encoder) number(n uint64) { e.out = binary.AppendUvarint(e.out, n) }

func (e *encoder) block(b span) {
	if b.shape.isPlain() {
		e.out = append(e.out, bytesAt(b.address, b.end()-b.start())...)
		return
	}
	for n := range uintptr(b.count) {
		e.value(b.shape, unsafe.Add(b.address, n*b.shape.size))
	}
}

func (e *encoder) value(s *shape, base unsafe.Pointer) {
	for i := range s.parts {
		p := &s.parts[i]
		at := unsafe.Add(base, p.offset)
		switch p.kind {
		case plain:
			e.out = append(e.out, bytesAt(at, p.size)...)
		case text:
			e.text(*(*string)(at))
		case instant:
			t := (*time.Time)(at)
			e.out = binary.AppendVarint(e.out, t.Unix())
			e.number(uint64(t.Nanosecond()))
		case pointer:
			e.reference(span{*(*unsafe.Pointer)(at), p.elem, 1})
		case slice:
			e.reference(span{(*sliceHeader)(at).data, p.elem, (*sliceHeader)(at).len})
		case mapping:
			e.mapping(p, base)
		case dynamic:
			e.dynamic(p.at(base))
		}
	}
}

// text writes each string once, since ten thousand jobs may have one environment.
func (e *encoder) text(s string) {
	n, written := e.texts[s]
	e.number(n)
	if !written {
		e.texts[s] = uint64(len(e.texts) + 1)
		e.number(uint64(len(s)))
		e.out = append(e.out, s...)
	}
}

func (e *encoder) reference(s span) {
	if s.address == nil {
		e.number(0)
		return
	}
	e.number(uint64(s.count + 1))
	if s.end() > s.start() {
		where := e.places[s]
		e.number(where.block)
		e.number(where.offset)
	}
}

// mapping numbers the maps in the order in which the reader meets them.
func (e *encoder) mapping(p *part, base unsafe.Pointer) {
	identity := *(*unsafe.Pointer)(unsafe.Add(base, p.offset))
	if identity != nil && e.mapNumbers[identity] == 0 {
		e.maps = append(e.maps, foundMap{reflect.ValueOf(p.at(base).Interface()), p})
		e.mapNumbers[identity] = uint64(len(e.maps))
	}
	e.number(e.mapNumbers[identity])
}

func (e *encoder) dynamic(v reflect.Value) {
	switch held, inner := e.unwrap(v); {
	case held != nil:
		e.number(uint64(tagShape + held.number))
		e.value(held, inner)
	case v.IsNil():
		e.number(tagNil)
	default:
		e.number(tagError)
		e.text(v.Interface().(error).Error())
	}
}
