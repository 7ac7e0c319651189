// Package pack reads and writes the encoding that OpenPMIx calls bfrops "v41",
// in its non-described form. A Form recodes a message to and from the older "v3".
//
// Integers are base-128, and zigzagged when signed. A message is a run of
// fields, each a count followed by that many items; items inside an item have
// no count. A value carries its type but not its length, so a value of an
// unknown type makes the rest of its message unreadable.
package pack

import (
	"strconv"
	"time"
)

// Ranks with a special meaning. Every rank above MaxRank is special.
const (
	RankUndefined uint32 = 0xffffffff
	RankWildcard  uint32 = 0xfffffffe
	RankLocalNode uint32 = 0xfffffffd
	RankLocalPeer uint32 = 0xfffffffb
	MaxRank       uint32 = 0x7fffffff
)

// Proc names a process, or with RankWildcard all of a job's.
type Proc struct {
	Namespace string
	Rank      uint32
}

// Value is a typed value, kept encoded so that it can be passed on exactly.
// An accessor of the wrong kind returns its zero value.
type Value struct {
	Type    Type
	Payload []byte
}

// Info is a key and its value.
type Info struct {
	Key   string
	Value Value
	// Required says that the request must fail if the key is not understood.
	Required bool
	// Qualifier says that it narrows the meaning of another key.
	Qualifier bool
}

// The bits of an Info's flags.
const (
	flagRequired  = 1
	flagQualifier = 8
)

// Infos is a list in which the last mention of a key counts.
type Infos []Info

// App is one program of a spawn request.
type App struct {
	Command   string
	Argv, Env []string
	Dir       string
	Procs     int
	Infos     Infos
}

// Query asks for some keys, narrowed by qualifiers.
type Query struct {
	Keys       []string
	Qualifiers Infos
}

// Get returns the value of key.
func (l Infos) Get(key string) (Value, bool) {
	for i := len(l) - 1; i >= 0; i-- {
		if l[i].Key == key {
			return l[i].Value, true
		}
	}
	return Value{}, false
}

// Flag reports whether key is present and true.
func (l Infos) Flag(key string) bool {
	v, ok := l.Get(key)
	return ok && v.Bool()
}

// Text returns the string under key, or "".
func (l Infos) Text(key string) string {
	v, _ := l.Get(key)
	return v.Text()
}

// Int returns the integer under key.
func (l Infos) Int(key string) (int64, bool) {
	v, _ := l.Get(key)
	return v.Int()
}

// Bool follows PMIx in taking a key without a value as true.
func (v Value) Bool() bool {
	return v.Type == TypeUndefined || v.Type == TypeBool && NewReader(v.Payload).Byte() != 0
}

// Int returns an integer of any width, since callers pick widths freely.
func (v Value) Int() (int64, bool) {
	r := NewReader(v.Payload)
	switch layout(v.Type) {
	case "b":
		return int64(r.Byte()), true
	case "u":
		return int64(r.Uint()), true
	case "i":
		return r.Int(), true
	case "uu":
		if v.Type == TypePid {
			r.Uint()
			return int64(r.Uint()), true
		}
	}
	return 0, false
}

// Ints returns one integer or an array of them, of any width.
func (v Value) Ints() (list []int) {
	r := NewReader(v.Payload)
	t, count := v.Type, uint64(1)
	if t == TypeArray {
		t = r.typeCode()
		count = r.Uint()
	}
	for ; count > 0 && r.More(); count-- {
		n, ok := Value{t, r.Rest()}.Int()
		if !ok {
			return nil
		}
		r.skip(t, 0)
		list = append(list, int(n))
	}
	return list
}

// Text returns a string or a namespace.
func (v Value) Text() string {
	if layout(v.Type) != "s" {
		return ""
	}
	return NewReader(v.Payload).Text()
}

// Envar returns the parts of an edit to the environment.
func (v Value) Envar() (name, value string, separator byte) {
	if v.Type != TypeEnvar {
		return "", "", 0
	}
	r := NewReader(v.Payload)
	return r.Text(), r.Text(), r.Byte()
}

// Procs returns one process or an array of them.
func (v Value) Procs() []Proc { return elements(v, TypeProc, (*Reader).Proc) }

// Infos returns an array of infos.
func (v Value) Infos() Infos { return elements(v, TypeInfo, (*Reader).Info) }

// Apps returns one app or an array of them.
func (v Value) Apps() []App { return elements(v, TypeApp, (*Reader).App) }

// Texts returns one string or an array of them.
func (v Value) Texts() []string { return elements(v, TypeString, (*Reader).Text) }

// DeviceUUIDs returns the ids of an array of devices.
func (v Value) DeviceUUIDs() []string {
	return elements(v, TypeDevice, func(r *Reader) string {
		uuid := r.Text()
		r.Text() // its name
		r.Uint() // its type
		return uuid
	})
}

func elements[T any](v Value, t Type, item func(*Reader) T) []T {
	r := NewReader(v.Payload)
	switch {
	case v.Type == t:
		return []T{item(r)}
	case v.Type == TypeArray && Type(r.Uint()) == t:
		return items(r, r.Uint(), item)
	}
	return nil
}

// Build makes a value of type t from what fill writes.
func Build(t Type, fill func(*Writer)) Value {
	var w Writer
	fill(&w)
	return Value{t, w.Bytes()}
}

// Bool makes a boolean.
func Bool(b bool) Value { return Build(TypeBool, func(w *Writer) { w.Bool(b) }) }

// Text makes a string.
func Text(s string) Value { return Build(TypeString, func(w *Writer) { w.Text(s) }) }

// Bytes makes a byte object.
func Bytes(b []byte) Value { return Build(TypeBytes, func(w *Writer) { w.Blob(b) }) }

// Uint makes a number of one of the unsigned types that are wider than a byte.
func Uint[N int | uint32 | uint64](t Type, n N) Value {
	return Build(t, func(w *Writer) { w.Uint(uint64(n)) })
}

// Int makes a number of one of the signed types that are wider than a byte.
func Int(t Type, n int) Value { return Build(t, func(w *Writer) { w.Int(int64(n)) }) }

// Float makes a number of single precision, which travels as text.
func Float(f float64) Value {
	return Build(TypeFloat, func(w *Writer) { w.Text(strconv.FormatFloat(f, 'f', 6, 32)) })
}

// Timeval makes a span of time.
func Timeval(d time.Duration) Value {
	return Build(TypeTimeval, func(w *Writer) { w.Int(int64(d / time.Second)).Int((d % time.Second).Microseconds()) })
}

// Pid makes a process id, which says how wide it is.
func Pid(pid int) Value {
	return Build(TypePid, func(w *Writer) { w.Uint(uint64(TypeUint32)).Uint(uint64(pid)) })
}

// ProcValue makes a process name.
func ProcValue(p Proc) Value { return Build(TypeProc, func(w *Writer) { w.Proc(p) }) }

// Array makes an array whose elements, of type t, are written by item.
func Array[T any](t Type, list []T, item func(*Writer, T)) Value {
	return Build(TypeArray, func(w *Writer) {
		w.Uint(uint64(t)).Uint(uint64(len(list)))
		for _, e := range list {
			item(w, e)
		}
	})
}

// InfoArray makes an array of infos.
func InfoArray(list Infos) Value {
	return Array(TypeInfo, list, func(w *Writer, i Info) { w.Info(i) })
}

// ProcArray makes an array of process names.
func ProcArray(list []Proc) Value {
	return Array(TypeProc, list, func(w *Writer, p Proc) { w.Proc(p) })
}

// KV makes an optional info.
func KV(key string, v Value) Info { return Info{Key: key, Value: v} }
