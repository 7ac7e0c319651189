// Package wire defines the messages of a DVM, and how they are framed.
//
// A frame is a 4-byte big-endian length and then a msgpack array of two: the
// message's name and a map of its fields. A receiver ignores fields that it
// does not know, which is what keeps tools built on an older client working.
//
// Within one process messages pass as pointers, so nobody changes a message,
// or anything it points to, after sending it.
package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"sync"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/sparse"
	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// Protocol is the version of the tool protocol. It changes only if an older
// tool could no longer be served. Daemons are matched by build instead.
const Protocol = 1

// MaxFrame is the size of the largest frame.
const MaxFrame = 1 << 30

// Vpid numbers a daemon within its DVM. The controller's is 0.
type Vpid = uint32

// A JobID numbers a job within its DVM, from 1.
type JobID = uint32

// A Message is a pointer to one of the structs listed in this package's tables.
type Message any

// A kind gives a message its name on the wire.
type kind struct {
	name   string
	sample Message
}

type registry struct {
	types map[string]reflect.Type
	names map[reflect.Type]string
}

// kinds is built on first use: a launch on one host encodes nothing.
var kinds = sync.OnceValue(func() registry {
	api.EncodeSparsely()
	sparse.Register(Spawn{}, Respawn{}, Accepted{}, Reply{}, FromTool{}, Done{})
	r := registry{map[string]reflect.Type{}, map[reflect.Type]string{}}
	for _, k := range slices.Concat(hopKinds(), daemonKinds(), toolKinds(), exchangeKinds()) {
		t := reflect.TypeOf(k.sample)
		r.types[k.name] = t.Elem()
		r.names[t] = k.name
	}
	return r
})

// An Any is a field that holds any message, or none.
type Any struct{ Message Message }

// An Unknown stands for a message whose name this build does not know.
type Unknown struct{ Name string }

// EncodeMsgpack implements msgpack.CustomEncoder.
func (a Any) EncodeMsgpack(e *msgpack.Encoder) error {
	if a.Message == nil {
		return e.EncodeNil()
	}
	name, ok := kinds().names[reflect.TypeOf(a.Message)]
	if !ok {
		return fmt.Errorf("%T is not a message", a.Message)
	}
	if err := e.EncodeArrayLen(2); err != nil {
		return err
	}
	return e.EncodeMulti(name, a.Message)
}

// DecodeMsgpack implements msgpack.CustomDecoder.
func (a *Any) DecodeMsgpack(d *msgpack.Decoder) error {
	if n, err := d.DecodeArrayLen(); err != nil || n == -1 {
		return err
	} else if n != 2 {
		return fmt.Errorf("a message has %d parts, not 2", n)
	}
	name, err := d.DecodeString()
	if err != nil {
		return err
	}
	t, ok := kinds().types[name]
	if !ok {
		a.Message = &Unknown{Name: name}
		return d.Skip()
	}
	a.Message = reflect.New(t).Interface()
	return d.Decode(a.Message)
}

// Append appends m's encoding, without a length, to dst.
func Append(dst []byte, m Message) ([]byte, error) {
	if relay, ok := m.(*Relay); ok {
		return relay.append(dst), nil
	}
	buffer := bytes.NewBuffer(dst)
	e := msgpack.GetEncoder()
	defer msgpack.PutEncoder(e)
	e.Reset(buffer)
	e.UseCompactInts(true)
	err := Any{m}.EncodeMsgpack(e)
	return buffer.Bytes(), err
}

// Decode decodes what Append made. The message shares nothing with data.
func Decode(data []byte) (Message, error) {
	if relay := decodeRelay(data); relay != nil {
		return relay, nil
	}
	if err := vet(data); err != nil {
		return nil, fmt.Errorf("malformed message: %w", err)
	}
	d := msgpack.GetDecoder()
	defer msgpack.PutDecoder(d)
	d.Reset(bytes.NewReader(data))
	var a Any
	if err := a.DecodeMsgpack(d); err != nil {
		return nil, fmt.Errorf("malformed message: %w", err)
	}
	if a.Message == nil {
		return nil, errors.New("malformed message: it is empty")
	}
	return a.Message, nil
}

// AppendFrame appends m as a frame to dst. On an error dst is as it was.
func AppendFrame(dst []byte, m Message) ([]byte, error) {
	start := len(dst)
	out, err := Append(append(dst, 0, 0, 0, 0), m)
	size := len(out) - start - 4
	if err == nil && size > MaxFrame {
		err = tooLarge(size)
	}
	if err != nil {
		return out[:start], err
	}
	binary.BigEndian.PutUint32(out[start:], uint32(size))
	return out, nil
}

// AppendFrameHead is AppendFrame, but leaves out the end of the frame, and returns it, if that is
// the long body of a Down. Many links send the same one, and none of them need copy it.
func AppendFrameHead(dst []byte, m Message) (out, tail []byte, err error) {
	const long = 16 << 10
	down, isDown := m.(*Down)
	if !isDown || len(down.Body) < long {
		out, err = AppendFrame(dst, m)
		return out, nil, err
	}
	start := len(dst)
	if out, err = AppendFrame(dst, &Down{To: down.To, Lane: down.Lane}); err != nil {
		return out, nil, err
	}
	out[len(out)-1] = msgpcode.Bin32 // in place of the nil that stands for the body
	out = binary.BigEndian.AppendUint32(out, uint32(len(down.Body)))
	size := len(out) - start - 4 + len(down.Body)
	if size > MaxFrame {
		return out[:start], nil, tooLarge(size)
	}
	binary.BigEndian.PutUint32(out[start:], uint32(size))
	return out, down.Body, nil
}

func tooLarge(size int) error {
	return fmt.Errorf("a message of %d bytes is over the limit of %d", size, MaxFrame)
}

// A Reader reads frames from a stream.
type Reader struct {
	From   io.Reader
	buffer []byte
}

// Read returns the next message, or io.EOF if the stream ends between frames.
// Memory grows with the bytes that arrive, not with the length that is claimed.
func (r *Reader) Read() (Message, error) {
	var header [4]byte
	if _, err := io.ReadFull(r.From, header[:]); err != nil {
		return nil, err
	}
	size := int(binary.BigEndian.Uint32(header[:]))
	if size > MaxFrame {
		return nil, tooLarge(size)
	}
	frame := r.buffer[:0]
	for have := 0; have < size; have = len(frame) {
		more := min(size-have, max(15*have, 64<<10))
		frame = slices.Grow(frame, more)[:have+more]
		if _, err := io.ReadFull(r.From, frame[have:]); errors.Is(err, io.EOF) {
			return nil, io.ErrUnexpectedEOF
		} else if err != nil {
			return nil, err
		}
	}
	if cap(frame) <= 4<<20 {
		r.buffer = frame
	}
	return Decode(frame)
}

// A Conn carries messages both ways, in order.
type Conn interface {
	// Send queues m and never blocks. If it cannot be delivered, the
	// connection ends and Recv says why.
	Send(m Message)
	// Recv waits for the next message. One goroutine calls it.
	Recv() (Message, error)
	// Close ends the connection after a bounded try at sending what is queued.
	// It does not block, and may be called more than once.
	Close()
}
