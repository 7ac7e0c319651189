package image

import (
	"encoding/binary"
	"errors"
	"reflect"
	"time"
	"unsafe"

	"github.com/goprte/goprte/internal/contain"
)

// ErrOtherBuild says that an image was made of other types than this program's.
var ErrOtherBuild = errors.New("it was written by another build")

type decoder struct {
	*table
	in     []byte
	blocks []span
	maps   []foundMap
	texts  []string
}

// Decode fills a zero root from what Encode returned. The caller must know that to be
// whole, as by a checksum: it becomes memory as it is.
func (c Codec[T]) Decode(data []byte, root *T) error {
	if len(data) < 8 || binary.BigEndian.Uint64(data) != c.fingerprint {
		return ErrOtherBuild
	}
	d := &decoder{table: c.table, in: data[8:]}
	return contain.Run(func() { d.image(unsafe.Pointer(root)) })
}

func (d *decoder) image(root unsafe.Pointer) {
	d.blocks = make([]span, d.number())
	for i := range d.blocks {
		b := span{address: root, shape: d.shapes[d.number()], count: int(d.number())}
		if i > 0 {
			b.address = b.shape.allocate(b.count)
		}
		d.blocks[i] = b
	}
	for _, b := range d.blocks {
		d.block(b)
	}
	for i := 0; i < len(d.maps); i++ { // A map may hold more.
		m := d.maps[i]
		key, value := reflect.New(m.part.key.typ), reflect.New(m.part.elem.typ)
		for range d.number() {
			key.Elem().SetZero()
			value.Elem().SetZero()
			d.value(m.part.key, key.UnsafePointer())
			d.value(m.part.elem, value.UnsafePointer())
			m.value.SetMapIndex(key.Elem(), value.Elem())
		}
	}
}

func (s *shape) allocate(count int) unsafe.Pointer {
	if count == 1 {
		return reflect.New(s.typ).UnsafePointer()
	}
	return reflect.MakeSlice(reflect.SliceOf(s.typ), count, count).UnsafePointer()
}

func (d *decoder) number() uint64 {
	n, size := binary.Uvarint(d.in)
	d.take(uintptr(max(size, 1)))
	return n
}

func (d *decoder) take(size uintptr) (taken []byte) {
	taken, d.in = d.in[:size], d.in[size:]
	return taken
}

func (d *decoder) block(b span) {
	if b.shape.isPlain() {
		size := b.end() - b.start()
		copy(bytesAt(b.address, size), d.take(size))
		return
	}
	for n := range uintptr(b.count) {
		d.value(b.shape, unsafe.Add(b.address, n*b.shape.size))
	}
}

func (d *decoder) value(s *shape, base unsafe.Pointer) {
	for i := range s.parts {
		p := &s.parts[i]
		at := unsafe.Add(base, p.offset)
		switch p.kind {
		case plain:
			copy(bytesAt(at, p.size), d.take(p.size))
		case text:
			*(*string)(at) = d.text()
		case instant:
			*(*time.Time)(at) = d.instant()
		case pointer:
			*(*unsafe.Pointer)(at) = d.reference(p.elem).data
		case slice:
			*(*sliceHeader)(at) = d.reference(p.elem)
		case mapping:
			d.mapping(p, base)
		case dynamic:
			d.dynamic(p.at(base))
		}
	}
}

func (d *decoder) text() string {
	if n := d.number(); n > 0 {
		return d.texts[n-1]
	}
	s := string(d.take(uintptr(d.number())))
	d.texts = append(d.texts, s)
	return s
}

func (d *decoder) instant() time.Time {
	seconds, size := binary.Varint(d.in)
	d.take(uintptr(size))
	if t := time.Unix(seconds, int64(d.number())); !t.IsZero() {
		return t
	}
	return time.Time{}
}

func (d *decoder) reference(elem *shape) sliceHeader {
	count := int(d.number()) - 1
	switch {
	case count < 0:
		return sliceHeader{}
	case count == 0 || elem.size == 0:
		return sliceHeader{elem.allocate(count), count, count}
	}
	block := d.blocks[d.number()]
	return sliceHeader{unsafe.Add(block.address, d.number()), count, count}
}

func (d *decoder) mapping(p *part, base unsafe.Pointer) {
	n := int(d.number())
	if n > len(d.maps) {
		d.maps = append(d.maps, foundMap{reflect.MakeMap(p.typ), p})
	}
	if n > 0 {
		p.at(base).Set(d.maps[n-1].value.Convert(p.typ))
	}
}

func (d *decoder) dynamic(v reflect.Value) {
	switch tag := d.number(); tag {
	case tagNil:
	case tagError:
		v.Set(reflect.ValueOf(errors.New(d.text())))
	default:
		held := d.shapes[tag-tagShape]
		inner := reflect.New(held.typ)
		d.value(held, inner.UnsafePointer())
		v.Set(inner.Elem())
	}
}
